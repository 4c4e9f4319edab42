import { ChainStatus, loop, race, sequential, step } from "batonflow";
import { testClock } from "batonflow/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { aborted, collect, gate, HOMES, runtimeFor, STORES } from "../support/harness.js";

const ask = step("ask", (_, ctx) => ctx.ask("Go?", { go: z.boolean() }));
const courier = step("courier", (_, ctx) => ctx.waitFor("shipped"));
const late = step("late", (_, ctx) => ctx.sleep("3 days"));
const forever = step("forever", (_, ctx) => aborted(ctx.signal));

test("race gives the key or index of the first to finish, with its output", async () => {
  expect(await race({ slow: forever, quick: (n) => n + 1 }).run(1)).toEqual({
    key: "quick",
    value: 2,
  });
  expect(await race([forever, () => undefined]).run()).toEqual({ key: 1, value: undefined });
  expect(() => race({})).toThrow("at least one");
  expect(() => race(forever)).toThrow("record or an array");
});

test("a loser that ignores its signal is abandoned", async () => {
  const deaf = step("deaf", () => new Promise(() => {}));
  expect(await race({ deaf, quick: () => 1 }).run()).toEqual({ key: "quick", value: 1 });
  await expect(
    race({ deaf, broken: () => Promise.reject(new Error("down")) }).run(),
  ).rejects.toThrow("down");
});

describe.each(HOMES)("race $name", ({ make }) => {
  test("a paused member wins while another runs, and the losers' questions are withdrawn", async () => {
    const { chain } = make(race({ forever, ask, courier }));
    const running = chain.execute();
    await expect.poll(() => chain.requests).toHaveLength(1);
    await chain.wakeUp("shipped", "today");
    await running;
    expect([chain.result, chain.requests]).toEqual([{ key: "courier", value: "today" }, []]);
    const events = await collect(chain.events());
    expect(events.filter(({ reason }) => reason === "withdrawn")).toHaveLength(1);
    const aborts = events.flatMap(({ type, name }) => (type === "step.abort" ? name : []));
    expect(aborts.sort()).toEqual(["ask", "forever"]);
  });

  test("a wake-up that went to a loser is kept for the next wait", async () => {
    const wait = (name) => step(name, (_, ctx) => ctx.waitFor(name));
    const note = ({ value }, ctx) => ctx.memory.append("seen", value);
    const { chain } = make(
      loop(sequential(race({ a: wait("a"), b: wait("b") }), note), { times: 3 }),
    );
    for (const [name, payload] of [
      ["b", 1],
      ["a", 2],
      ["b", 3],
    ])
      await chain.wakeUp(name, payload, { wait: false });
    expect(await chain.execute()).toBe(ChainStatus.FINISHED_NORMAL);
    expect(chain.memory.get("seen").filter((n) => n !== 2)).toEqual([1, 3]);
  });

  test("a paused loser shows as aborted while the chain goes on", async () => {
    const { chain, reopen } = make(sequential(race({ late: sequential(late), courier }), ask));
    await chain.execute();
    await (await reopen()).wakeUp("shipped");
    const steps = await (await reopen()).steps();
    expect(Object.fromEntries(steps.map(({ name, status }) => [name, status]))).toEqual({
      late: "aborted",
      courier: "done",
      ask: "paused",
    });
  });

  test("a member that fails first fails the race, and a retry runs it on", async () => {
    let isBroken = true;
    const flaky = sequential(courier, () => (isBroken ? Promise.reject(new Error("down")) : "ok"));
    const { chain, reopen } = make(race({ ask, flaky }));
    await chain.execute();
    expect(await (await reopen()).wakeUp("shipped")).toBe(ChainStatus.ERROR);
    isBroken = false;
    const again = await reopen();
    await again.retry();
    expect(again.result).toEqual({ key: "flaky", value: "ok" });
  });
});

describe.each(STORES)("race on $name", ({ connect }) => {
  test("the winner stands when its process stops while a loser is still stopping", async () => {
    const store = connect();
    const [stopping, held] = [gate(), gate()];
    let runs = 0;
    const loser = step("loser", async (_, ctx) => {
      runs++;
      await aborted(ctx.signal).catch(() => stopping.wait() && held.wait());
    });
    const flows = { flow: race({ loser, winner: () => "won" }) };
    const first = runtimeFor({ flows, store: store() });
    first
      .chain("flow", { id: "c" })
      .execute()
      .catch(() => {});
    await stopping.reached;
    await first.close({ timeout: 0 });
    const chain = await runtimeFor({ flows, store: store() }).open("c");
    await chain.proceed();
    expect([chain.result, runs]).toEqual([{ key: "winner", value: "won" }, 1]);
  });

  test.each([
    ["1 day", "wakeUp", "courier"],
    ["4 days", "wakeUp", "late"],
    ["1 day", "resume", "ask"],
    ["4 days", "resume", "late"],
  ])("with no worker up, after %s a %s leaves the win to %s", async (when, method, key) => {
    const store = connect();
    const clock = testClock();
    for (const members of [
      { late, courier, ask },
      { ask, courier, late },
    ]) {
      const chain = runtimeFor({ flows: { f: race(members) }, store: store(), clock }).chain("f");
      await chain.execute();
      await clock.advance(when);
      const args = method === "wakeUp" ? ["shipped", 1] : [{ go: true }];
      await chain[method](...args, { wait: false });
      await clock.advance("5 days");
      await chain.proceed();
      expect(chain.result.key).toBe(key);
    }
  });

  test.each([
    ["1 day", "expires"],
    ["4 days", "late"],
  ])(
    "with no worker up, a question that is open for %s leaves the win to %s",
    async (timeout, key) => {
      const clock = testClock();
      const expires = (_, ctx) => ctx.ask("Go?", {}, { timeout, default: {} });
      const flows = { f: race({ courier, expires, late }) };
      const chain = runtimeFor({ flows, store: connect()(), clock }).chain("f");
      await chain.execute();
      await clock.advance("5 days");
      await chain.wakeUp("shipped");
      expect(chain.result.key).toBe(key);
    },
  );

  test("a deploy may add a member, but not turn a finished race into a step", async () => {
    const store = connect();
    const open = (first) =>
      runtimeFor({ flows: { f: sequential(first.named("r"), ask) }, store: store() });
    await open(race({ courier })).chain("f", { id: "c" }).execute();
    await (await open(race({ late, courier })).open("c")).wakeUp("shipped");
    expect(await open(race({ ask, late, courier })).check()).toEqual([]);
    expect(await open(late).check()).toMatchObject([{ id: "c", error: { code: "FLOW_CHANGED" } }]);
  });
});
