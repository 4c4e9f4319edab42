import {
  agent,
  Chain,
  ChainStatus,
  graph,
  LoopChain,
  ParallelChain,
  SequentialChain,
  step,
} from "batonflow";
import { scriptedModel } from "batonflow/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { HOMES, runtimeFor, STORES } from "../support/harness.js";

const echo = step("echo", (input) => input);
const refused = (words) => ({ code: "INVALID_ARGUMENT", message: expect.stringContaining(words) });
const failureOf = async (work) => {
  try {
    await work();
  } catch (error) {
    return error;
  }
};

test.each([
  [{ budgets: { tokens: 1 } }, '"budget"'],
  [{ abortSignal: AbortSignal.abort() }, '"signal"'],
  [{ oninput() {} }, '"onInput"'],
  [{ middlewares: [] }, '"middleware"'],
  [{ timeout: 5 }, "AbortSignal.timeout"],
  [{ budget: { maxTokens: 1 } }, '"tokens"'],
  [{ budget: { cost: Number.NaN } }, "budget.cost"],
  [AbortSignal.abort(), "object of options"],
])("a run refuses the options %o, which it would ignore", async (options, hint) => {
  const runtime = runtimeFor({ flows: { echo } });
  for (const start of [
    () => echo.run(1, options),
    () => echo.runStream(1, options),
    () => new Chain(echo, options),
    () => runtime.chain("echo", options),
    () => runtime.open("c", options),
  ]) {
    expect(await failureOf(start)).toMatchObject(refused(hint));
  }
});

test("keys that were not meant for a run still pass", async () => {
  const options = { traceId: "t", metadata: {}, budgets: undefined, id: "c", wait: true };
  expect(await echo.run(1, options)).toBe(1);
  expect(await Promise.all([1, 2].map(echo.run))).toEqual([1, 2]);
  expect(await new Chain(echo, options).execute(1, options)).toBe(ChainStatus.FINISHED_NORMAL);
  const ofTool = { toolCallId: "1", messages: [], abortSignal: new AbortController().signal };
  for (const extra of [
    ofTool,
    { content: "", uid: 1, limit: 5, budget: { cost: 1, currency: "EUR" } },
  ]) {
    expect(await echo.run(1, extra)).toBe(1);
  }
  const forwards = { run: (input, given) => new Chain(echo).execute(input, given) };
  expect(await step("outer", (_, ctx) => ctx.run(forwards, 1)).run()).toBe(
    ChainStatus.FINISHED_NORMAL,
  );
});

describe.each(HOMES)("a chain $name", ({ make }) => {
  test("refuses a call whose options it would ignore, and stays as it was", async () => {
    const { chain } = make((_, ctx) => ctx.ask("Go?", { go: z.boolean() }));
    const signal = new AbortController().signal;
    expect(await failureOf(() => chain.execute(0, { signal }))).toMatchObject(refused("is made"));
    await chain.execute(0);
    for (const [call, hint] of [
      [() => chain.resume({ go: true }, { requestId: "other" }), '"request"'],
      [() => chain.resume({ go: true }, { id: "other" }), '"request"'],
      [() => chain.resume({ go: true }, { questionId: "other" }), '"request"'],
      [() => chain.executeForResult(0, { signal }), "is made"],
      [() => chain.resume({ go: true }, "other"), "object of options"],
      [() => chain.wakeUp("x", 1, { wiat: false }), '"wait"'],
      [() => chain.cancel("why", { Wait: false }), '"wait"'],
      [() => chain.retry({ path: "step", result: 1 }), '"output"'],
      [() => chain.events({ since: 3 }), '"after"'],
    ]) {
      expect(await failureOf(call)).toMatchObject(refused(hint));
    }
    expect(await chain.refresh()).toBe(ChainStatus.PAUSE_FOR_INPUT);
  });

  test("refuses a result for an agent that is aimed at its model call, and says where it goes", async () => {
    const model = scriptedModel([new Error("down")]);
    const { chain } = make(agent("clerk", { model, output: z.object({ ok: z.boolean() }) }));
    await chain.execute("hello");
    const aimed = () => chain.retry({ path: chain.error.path, output: { ok: true } });
    expect(await failureOf(aimed)).toMatchObject(refused('use the path "clerk"'));
    await chain.retry({ path: "clerk", output: { ok: true } });
    expect(chain.result).toEqual({ ok: true });
  });

  test("fails when a graph stops short of its end, and takes a result for it", async () => {
    const edges = [{ from: "check", to: "publish", when: (total) => total > 100 }];
    const { chain } = make(
      graph({ nodes: { check: echo, publish: echo }, edges, start: "check", end: "publish" }),
    );
    await chain.execute(5);
    expect(chain.error).toMatchObject({ code: "BRANCH_NOT_FOUND", path: "graph" });
    expect(chain.error.message).toContain('stopped at "check"');
    await chain.retry({ path: "graph", output: "skipped" });
    expect(chain.result).toBe("skipped");
  });
});

test("a call inside a step refuses an option that it would ignore", async () => {
  for (const call of [
    (ctx) => ctx.run(echo, 1, { retry: {} }),
    (ctx) => ctx.once("pay", () => 1, { keys: 1 }),
  ]) {
    await expect(step("s", (_, ctx) => call(ctx)).run()).rejects.toMatchObject(
      refused("no option"),
    );
  }
});

test("a builder refuses a misspelt option, another builder's, and a cycle", () => {
  expect(() => new LoopChain(echo, { maxIteration: 1 })).toThrow('"maxIterations"');
  expect(() => new SequentialChain(echo, { until: () => true })).toThrow("another kind");
  const [a, b, c] = [new SequentialChain(), new ParallelChain(), new LoopChain()];
  a.addNode(b);
  b.addNode(c);
  expect(() => c.addNode(a)).toThrow("node of itself");
});

describe.each(STORES)("a runtime on $name", ({ connect }) => {
  test("prunes nothing when it is given a filter that it does not have", async () => {
    const runtime = runtimeFor({ flows: { echo }, store: connect()() });
    await runtime.chain("echo").execute(1);
    await expect(runtime.prune({ olderThan: 0, prefix: "a" })).rejects.toMatchObject(
      refused("prefix"),
    );
    expect(await runtime.list()).toHaveLength(1);
  });

  test("refuses huge labels, names and keys", async () => {
    const huge = "x".repeat(2 ** 20 + 1);
    const tooLarge = { code: "LIMIT_EXCEEDED" };
    const uses = [
      (ctx) => ctx.emit(huge),
      (ctx) => ctx.memory.set(huge, 1),
      (ctx) => ctx.waitFor(huge),
      (ctx) => ctx.once("call", () => 1, { key: huge }),
      (ctx) => ctx.ask("Go?", {}),
    ];
    const runtime = runtimeFor({ flows: { f: (n, ctx) => uses[n](ctx) }, store: connect()() });
    expect(await failureOf(() => runtime.chain("f", { labels: { a: huge } }))).toMatchObject(
      tooLarge,
    );
    for (const n of [0, 1, 2, 3]) {
      await expect(runtime.chain("f").executeForResult(n)).rejects.toMatchObject(tooLarge);
    }
    const chain = runtime.chain("f");
    await chain.execute(4);
    await expect(chain.resume({}, { by: huge })).rejects.toMatchObject(tooLarge);
    await expect(chain.wakeUp(huge)).rejects.toMatchObject(tooLarge);
  });
});
