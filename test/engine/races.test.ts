import { setTimeout as delay } from "node:timers/promises";
import { ChainStatus, step } from "batonflow";
import { testClock } from "batonflow/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { Delivery } from "../../src/engine/step/delivery.js";
import { aborted, gate, HOMES } from "../support/harness.js";

/** The calls whose results are held back for another that their step has yet to repeat. */
async function holdsIn(work) {
  const held = vi.spyOn(Delivery.prototype, "untilAsked");
  onTestFinished(() => held.mockRestore());
  await work();
  return held.mock.calls.map(([frame]) => frame.key);
}

const GO = { go: z.boolean() };

describe.each(HOMES)("Promise.race in a step, $name", ({ make }) => {
  /** Each is a wait, and the way to end it. */
  const waits = {
    "a sleep": [
      (ctx) => ctx.sleep("1h"),
      (chain) => chain.wakeUp(undefined, undefined, { wait: false }),
    ],
    "a wake-up": [
      (ctx) => ctx.waitFor("stop"),
      (chain) => chain.wakeUp("stop", 1, { wait: false }),
    ],
    "an answer": [
      (ctx) => ctx.ask("Go?", GO),
      (chain) => chain.resume({ go: true }, { wait: false }),
    ],
    "a paused child": [
      (ctx) => ctx.run(step("asks", (_, own) => own.ask("Go?", GO))),
      (chain) => chain.resume({ go: true }, { wait: false }),
    ],
  };

  test.each(Object.keys(waits))("%s beats a running child, and keeps its win", async (name) => {
    const [wait, end] = waits[name];
    const slow = gate();
    const winners = [];
    const { chain, reopen } = make(async (_, ctx) => {
      const child = ctx.run(step("slow", slow.wait)).then(() => "child");
      winners.push(await Promise.race([child, wait(ctx).then(() => "wait")]));
      slow.open();
      await ctx.waitFor("later");
      return winners.at(-1);
    });
    const running = chain.execute();
    await slow.reached;
    if (/answer|child/.test(name)) await expect.poll(() => chain.requests).toHaveLength(1);
    await end(chain);
    await running;
    const later = await reopen();
    await later.wakeUp("later");
    expect(winners).toEqual(["wait", "wait"]);
    expect(later.result).toBe("wait");
  });

  test("a timer beats a child, which is then aborted", async () => {
    const clock = testClock({ patience: 0 });
    const started = gate();
    const slow = step("slow", (_, ctx) => started.wait() && aborted(ctx.signal));
    const { chain } = make((_, ctx) => Promise.race([ctx.run(slow), ctx.sleep("1h")]), { clock });
    const running = chain.execute();
    await started.reached;
    await clock.advance("1h");
    expect(await running).toBe(ChainStatus.FINISHED_NORMAL);
  });

  test.each([0, 5])("a winner stays so after the loser ends too, %i ticks apart", async (ticks) => {
    const winners = [];
    const { chain, reopen } = make(async (_, ctx) => {
      const late = ctx.sleep("1h").then(() => "late");
      for (let n = 0; n < ticks; n++) await undefined;
      winners.push(await Promise.race([late, ctx.waitFor("parcel")]));
      await ctx.waitFor("signature");
    });
    await chain.execute();
    await (await reopen()).wakeUp("parcel", "delivered");
    await (await reopen()).wakeUp();
    expect(await (await reopen()).wakeUp("signature")).toBe(ChainStatus.FINISHED_NORMAL);
    expect(winners).toEqual(["delivered", "delivered", "delivered"]);
  });

  test("a wait keeps its win when the step does something of its own before the race", async () => {
    const slow = gate();
    const winners = [];
    const { chain, reopen } = make(async (_, ctx) => {
      const child = ctx.run(step("slow", slow.wait)).then(() => "child");
      await delay(10);
      winners.push(await Promise.race([child, ctx.sleep(0).then(() => "wait")]));
      slow.open();
      await child;
      await ctx.waitFor("later");
    });
    await chain.execute();
    await (await reopen()).wakeUp("later");
    expect(winners).toEqual(["wait", "wait"]);
  });

  test("a sleep that timed a child out starts anew when the step is retried", async () => {
    const call = (attempt) =>
      step("call", (_, ctx) => (attempt === 1 ? aborted(ctx.signal) : "done"));
    const flow = step("s", { retry: { delay: 0 } }, async (_, ctx) => {
      const timeout = ctx.sleep(ctx.attempt === 1 ? 1 : "1h").then(() => Promise.reject("late"));
      return Promise.race([ctx.run(call(ctx.attempt)), timeout]);
    });
    expect(await make(flow).chain.executeForResult()).toBe("done");
  });

  test("a caught failure that a retry runs again is not held back for the calls after it", async () => {
    const flow = step("s", { retry: { delay: 0 } }, async (_, ctx) => {
      await ctx.once("optional", () => Promise.reject(new Error("down"))).catch(() => {});
      const slow = ctx.once("a", () => delay(20));
      await delay(1);
      await Promise.all([slow, ctx.once("b", () => 2)]);
      if (ctx.attempt === 1) throw new Error("again");
    });
    expect(await holdsIn(() => make(flow).chain.executeForResult())).not.toContain("optional");
  });

  test("a call that a replay leaves out holds up nothing", async () => {
    let cached: unknown;
    const { chain, reopen } = make(async (_, ctx) => {
      const slow = ctx.once("slow", () => delay(20));
      [, cached] = await Promise.all([slow, cached ?? ctx.once("fast", () => 1)]);
      await ctx.waitFor("go");
    });
    await chain.execute();
    expect(await holdsIn(async () => (await reopen()).wakeUp("go"))).toEqual([]);
  });

  test("a step that polls with brief sleeps is not entered again for each", async () => {
    let entries = 0;
    const { chain } = make(async (_, ctx) => {
      entries++;
      for (let round = 0; round < 100; round++) {
        await ctx.once("poll", () => round);
        await ctx.sleep(3);
      }
    });
    await chain.executeForResult();
    expect(entries).toBeLessThan(20);
  });

  test("an answer that the schema refuses is asked again while a child runs", async () => {
    const slow = gate();
    const amount = z.number().refine((n) => n < 10, "too much");
    const { chain } = make(async (_, ctx) => {
      const both = [ctx.run(step("slow", slow.wait)), ctx.ask("How much?", { amount })];
      return Promise.race(both).finally(slow.open);
    });
    const running = chain.execute();
    await expect.poll(() => chain.requests).toHaveLength(1);
    await chain.resume({ amount: 50 }, { wait: false });
    await expect.poll(() => chain.requests[0]?.reason).toContain("too much");
    await chain.resume({ amount: 5 }, { wait: false });
    await running;
    expect(chain.result).toEqual({ amount: 5 });
  });
});
