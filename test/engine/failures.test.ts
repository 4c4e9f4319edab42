import { getEventListeners } from "node:events";
import { branch, ChainStatus, forEach, loop, parallel, sequential, step } from "batonflow";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { aborted, collect, gate, HOMES } from "../support/harness.js";

const { ERROR, FINISHED_NORMAL, FINISHED_ABNORMAL, PAUSE_FOR_INPUT } = ChainStatus;
const never = () => new Promise(() => {});
const failsOnce = (then) => vi.fn(then).mockRejectedValueOnce(new Error("down"));

describe.each(HOMES)("retries $name", ({ make }) => {
  it("keeps answers, once and run across attempts, and drops the attempt's writes", async () => {
    const [effect, child] = [vi.fn(() => "e"), vi.fn(() => "c")];
    const keys = new Set();
    const flaky = step("flaky", { retry: { attempts: 3, delay: 0 } }, async (_, ctx) => {
      keys.add(ctx.idempotencyKey);
      ctx.memory.append("tries", ctx.attempt);
      ctx.emit("trying");
      const parts = [await ctx.once("effect", effect), await ctx.run(child, 1)];
      const { v } = await ctx.ask("?", { v: z.string() });
      if (ctx.attempt < 3) throw new Error("again");
      return parts.join("") + v;
    });
    const { chain, reopen } = make(flaky);
    await chain.execute();
    const later = await reopen();
    await later.resume({ v: "!" });
    expect([later.result, later.memory.get("tries"), keys.size]).toEqual(["ec!", [3], 1]);
    expect([effect.mock.calls.length, child.mock.calls.length]).toEqual([1, 1]);
    expect((await collect(later.events())).filter(({ type }) => type === "custom")).toHaveLength(3);
  });

  it("backs off, and gives up on an error that `when` refuses", async () => {
    const body = vi.fn((_, ctx) => Promise.reject({ status: ctx.attempt < 3 ? 503 : 400 }));
    const retry = { attempts: 9, delay: 4, when: (error) => error.status >= 500 };
    const { chain } = make(step("call", { retry }, body));
    expect(await chain.execute()).toBe(ERROR);
    const delays = (await collect(chain.events())).flatMap(({ delay }) => delay ?? []);
    expect(delays).toEqual([
      expect.toSatisfy((ms) => ms >= 4 && ms <= 5),
      expect.toSatisfy((ms) => ms >= 8 && ms <= 10),
    ]);
    expect(chain.error.cause).toEqual({ status: 400 });
  });

  it("times out each attempt, after which its ctx has no effect", async () => {
    const contexts = [];
    const slow = step("slow", { timeout: 10, retry: { attempts: 2, delay: 0 } }, (_, ctx) => {
      contexts.push(ctx);
      return ctx.run(never, 1);
    });
    const { chain } = make(slow);
    await chain.execute();
    const effect = vi.fn();
    for (const ctx of contexts) {
      ctx.memory.set("late", true);
      ctx.once("late", effect);
    }
    expect([chain.error.code, chain.memory.getAll()]).toEqual(["TIMEOUT", {}]);
    expect(contexts.map(({ signal }) => signal.aborted)).toEqual([true, true]);
    expect(effect).not.toHaveBeenCalled();
  });

  it("runs only the failed item again", async () => {
    const second = failsOnce(() => 2);
    const body = vi.fn((n) => (n === 2 ? second() : n));
    const { chain, reopen } = make(forEach(body));
    expect(await chain.execute([1, 2, 3])).toBe(ERROR);
    expect(await (await reopen()).retry()).toBe(FINISHED_NORMAL);
    expect(body.mock.calls.map(([n]) => n)).toEqual([1, 2, 3, 2]);
    await expect(chain.retry()).rejects.toMatchObject({ code: "INVALID_STATE" });
  });

  it("closes the requests of aborted siblings, and reopens them on retry", async () => {
    const held = gate();
    const asks = (_, ctx) => ctx.ask("?", { v: z.string() });
    const { chain, reopen } = make(
      parallel([
        asks,
        sequential(
          held.wait,
          failsOnce(() => 1),
        ),
      ]),
    );
    chain.on("request.open", held.open);
    expect([await chain.execute(), (await reopen()).requests]).toEqual([ERROR, []]);
    const later = await reopen();
    expect(await later.retry()).toBe(PAUSE_FOR_INPUT);
    await later.resume({ v: "a" });
    expect(later.result).toEqual([{ v: "a" }, 1]);
  });

  it("asks the condition, or the expired question, again", async () => {
    const condition = vi.fn(() => "a").mockReturnValueOnce("unknown");
    const asks = (_, ctx) => ctx.ask("?", { v: z.string() }, { timeout });
    let timeout = 0;
    const { chain } = make(branch(condition, { a: asks }), { onInput: () => timeout || never() });
    await chain.execute();
    await chain.retry({ wait: false });
    await expect(chain.executeForResult()).rejects.toMatchObject({ code: "TIMEOUT" });
    timeout = 3_600_000;
    expect(await chain.retry()).toBe(PAUSE_FOR_INPUT);
    await chain.cancel();
  });

  it("leaves each unknown outcome to a person, whatever would catch or retry it", async () => {
    const pay = vi.fn(never);
    const once = step("pay", { atMostOnce: true, timeout: 10, retry: {}, saveAs: "paid" }, pay);
    const guarded = (n, ctx) => ctx.run(once, n).catch(() => "swallowed");
    const timers = [];
    const clock = { now: Date.now, at: (_, fire) => timers.push(fire) && (() => {}) };
    const { chain, reopen } = make(forEach(guarded, { onError: "collect" }), { clock });
    const running = chain.execute([1, 2]);
    await expect.poll(() => timers).toHaveLength(2);
    for (const fire of timers) fire();
    await running;
    for (const output of ["first", "second"]) {
      const later = await reopen();
      expect(later.error.code).toBe("OUTCOME_UNKNOWN");
      await expect(later.retry({ path: "nowhere", output })).rejects.toMatchObject({
        code: "INVALID_ARGUMENT",
      });
      await later.retry({ path: later.error.path, output });
    }
    const done = await reopen();
    expect(done.result.map(({ value }) => value).sort()).toEqual(["first", "second"]);
    expect([done.memory.get("paid"), pay.mock.calls.length]).toEqual(["second", 2]);
  });

  it("replays a caught failure, and never swaps the results of calls", async () => {
    const broken = vi.fn(() => Promise.reject(Object.assign(new Error("no"), { status: 402 })));
    let input = 1;
    const { chain, reopen } = make(async (_, ctx) => {
      const status = await ctx.once("charge", broken).catch((error) => error.status);
      const doubled = await ctx.run((n) => n * 2, input);
      await ctx.waitFor("go");
      return [status, doubled];
    });
    await chain.execute();
    input = 2;
    await (await reopen()).wakeUp("go");
    expect([(await reopen()).error.code, broken.mock.calls.length]).toEqual(["REPLAY_MISMATCH", 1]);
    await (await reopen()).retry();
    expect((await reopen()).result).toEqual([402, 4]);
  });
});

describe.each(HOMES)("cancelling $name", ({ make }) => {
  it("stops a nested call and a retry delay, and starts nothing new", async () => {
    const [held, after] = [gate(), vi.fn()];
    const inner = (_, ctx) => Promise.race([held.wait(), aborted(ctx.signal)]);
    const nested = (_, ctx) => ctx.run(inner, 1).catch(() => ctx.run(after, 1));
    const body = vi.fn(() => Promise.reject(new Error("down")));
    const delayed = step("delayed", { retry: { delay: "1 hour" } }, body);
    const { chain, reopen } = make(sequential(parallel([nested, delayed]), after));
    const retrying = new Promise((resolve) => chain.on("step.retry", resolve));
    const running = chain.execute();
    await Promise.all([held.reached, retrying]);
    expect(await (await reopen()).cancel("enough")).toBe(FINISHED_ABNORMAL);
    expect([await running, chain.error.code, chain.error.cause]).toEqual([
      FINISHED_ABNORMAL,
      "CANCELLED",
      "enough",
    ]);
    expect([after.mock.calls.length, body.mock.calls.length]).toEqual([0, 1]);
  });

  it("is final, and closes the open requests", async () => {
    const { chain, reopen } = make((_, ctx) => ctx.ask("?", {}));
    await chain.execute();
    await chain.cancel();
    const later = await reopen();
    expect([later.requests, await later.cancel(), await later.execute()]).toEqual([
      [],
      FINISHED_ABNORMAL,
      FINISHED_ABNORMAL,
    ]);
    await expect(later.resume({})).rejects.toMatchObject({ code: "STALE_ANSWER" });
    await expect(later.wakeUp()).rejects.toMatchObject({ code: "INVALID_STATE" });
  });

  it("reaches a loop that never waits, from a timer", async () => {
    const { chain } = make(
      loop((n) => n, { maxIterations: Infinity }),
      { signal: AbortSignal.timeout(20) },
    );
    await expect(chain.executeForResult(0)).rejects.toMatchObject({ code: "CANCELLED" });
  });

  it("starts nothing under a signal that has aborted", async () => {
    const body = vi.fn();
    expect(await make(body, { signal: AbortSignal.abort() }).chain.execute()).toBe(
      FINISHED_ABNORMAL,
    );
    expect(body).not.toHaveBeenCalled();
  });

  it("leaves no listener on a long-lived signal", async () => {
    const { signal } = new AbortController();
    const wide = parallel(Array.from({ length: 50 }, () => (_, ctx) => ctx.signal.aborted));
    const flow = sequential(
      loop((n, ctx) => ctx.signal && n, { times: 100 }),
      wide,
    );
    const runs = Array.from({ length: 12 }, () => make(flow, { signal }).chain.executeForResult(1));
    expect(getEventListeners(signal, "abort").length).toBeLessThanOrEqual(1);
    await Promise.all(runs);
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });
});

it("abandons a step that ignores a cancel", async () => {
  const { chain } = HOMES[0].make(never);
  chain.execute();
  expect(await chain.cancel()).toBe(FINISHED_ABNORMAL);
});
