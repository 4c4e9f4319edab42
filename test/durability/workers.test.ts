import { ChainStatus, sequential, step } from "batonflow";
import { testClock } from "batonflow/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { gate, runtimeFor, STORES } from "../support/harness.js";

const { FINISHED_NORMAL, START } = ChainStatus;
const patiently = { timeout: 20_000 };

async function queue(runtime, flow, count) {
  for (let n = 0; n < count; n++) {
    await runtime.chain(flow, { id: `${flow}-${n}` }).execute(n, { wait: false });
  }
}

const finished = async (runtime) => (await runtime.list({ status: FINISHED_NORMAL })).length;

describe.each(STORES)("workers on $name", ({ connect }) => {
  test("a new chain does not wait behind the backlog of another flow", async () => {
    const order = [];
    const note = (name) => step(name, () => void order.push(name));
    const flows = { bulk: note("bulk"), urgent: note("urgent") };
    const runtime = runtimeFor({ flows, store: connect()() });
    await queue(runtime, "bulk", 40);
    await queue(runtime, "urgent", 1);
    runtime.work({ concurrency: 2 });
    await expect.poll(() => finished(runtime), patiently).toBe(41);
    expect(order.indexOf("urgent")).toBeLessThan(4);
  });

  test("an answered chain does not wait behind new chains of its own flow", async () => {
    const order = [];
    const flow = step("flow", async (input, ctx) => {
      if (input === "asks") await ctx.ask("Go?", { go: z.boolean() });
      order.push(input);
    });
    const runtime = runtimeFor({ flows: { flow }, store: connect()() });
    const chain = runtime.chain("flow");
    await chain.execute("asks");
    await queue(runtime, "flow", 40);
    await chain.resume({ go: true }, { wait: false });
    runtime.work({ concurrency: 1 });
    await expect.poll(() => finished(runtime), patiently).toBe(41);
    expect(order[0]).toBe("asks");
  });

  test("a caller whose clock is ahead delays neither its start nor its answer", async () => {
    const store = connect();
    const flows = { flow: step("flow", (_, ctx) => ctx.ask("Go?", { go: z.boolean() })) };
    const clock = { now: () => Date.now() + 3_600_000, at: () => () => {} };
    const chain = runtimeFor({ flows, store: store(), clock }).chain("flow");
    runtimeFor({ flows, store: store() }).work();
    await chain.execute(0, { wait: false });
    await expect.poll(() => chain.refresh(), patiently).toBe(ChainStatus.PAUSE_FOR_INPUT);
    await chain.resume({ go: true }, { wait: false });
    await expect.poll(() => chain.refresh(), patiently).toBe(FINISHED_NORMAL);
  });

  test("a long retry delay frees its slot and its lease, and outlives a deploy", async () => {
    const store = connect();
    const clock = testClock();
    const start = clock.now();
    const tries = [];
    const flows = {
      limited: step("limited", { retry: { delay: () => "1h" } }, (_, ctx) => {
        tries.push(clock.now() - start);
        if (ctx.attempt === 1) throw new Error("429");
      }),
      other: step("other", () => 1),
    };
    const first = runtimeFor({ flows, store: store(), clock });
    await queue(first, "limited", 1);
    first.work({ concurrency: 1 });
    await expect.poll(() => tries, patiently).toEqual([0]);
    await queue(first, "other", 1);
    await expect.poll(() => finished(first), patiently).toBe(1);
    expect(await first.list({ flow: "limited" })).toMatchObject([
      { status: START, wakeAt: start + 3_600_000 },
    ]);
    await first.close();

    const second = runtimeFor({ flows, store: store(), clock });
    second.work();
    await clock.advance("2h");
    expect(tries).toEqual([0, 3_600_000]);
    expect(await finished(second)).toBe(2);
  });

  test("chains that no longer fit are each reported once, and hold up no other", async () => {
    const store = connect();
    const nap = (name) => step(name, (_, ctx) => ctx.sleep("1h"));
    const yesterday = { now: () => Date.now() - 86_400_000, at: () => () => {} };
    const before = { flow: sequential(nap("old")) };
    const old = runtimeFor({ flows: before, store: store(), clock: yesterday });
    for (let n = 0; n < 300; n++) await old.chain("flow").execute(n);

    const errors = [];
    const flows = { flow: sequential(step("new", () => 1)) };
    const own = store();
    const due = vi.spyOn(own, "due");
    const runtime = runtimeFor({ flows, store: own, onError: (e) => errors.push(e.code) });
    await queue(runtime, "flow", 1);
    // A worker also reads again as time passes, and how much passes depends on the machine.
    const stopped = vi.spyOn(Date, "now").mockReturnValue(Date.now());
    onTestFinished(() => stopped.mockRestore());
    runtime.work({ concurrency: 1 });
    await expect.poll(() => finished(runtime), patiently).toBe(1);
    await expect.poll(() => errors.length, patiently).toBe(300);
    expect(new Set(errors)).toEqual(new Set(["FLOW_CHANGED"]));
    // Each query lists all that are set aside, so one for each chain would cost their square.
    const sizes = new Set(due.mock.calls.map(([{ except }]) => except.length));
    expect(sizes.size).toBeLessThan(100);
  });

  test("a slot that one flow leaves free goes to another", async () => {
    const held = gate();
    let running = 0;
    const busy = step("busy", () => {
      running++;
      return held.wait();
    });
    const runtime = runtimeFor({ flows: { busy, idle: busy }, store: connect()() });
    await queue(runtime, "busy", 6);
    runtime.work({ concurrency: 4 });
    await expect.poll(() => running, patiently).toBe(4);
    held.open();
    await expect.poll(() => finished(runtime), patiently).toBe(6);
  });
});
