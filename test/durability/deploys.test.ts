import {
  branch,
  ChainStatus,
  forEach,
  loop,
  memoryStore,
  parallel,
  sequential,
  step,
} from "batonflow";
import { testClock } from "batonflow/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { controlOf } from "../../src/runtime/runtime.js";
import { runtimeFor } from "../support/harness.js";

const add = (name) => step(name, (text) => `${text}${name}`);
const [a, b, c, x] = ["a", "b", "c", "x"].map(add);
const ask = step("ask", async (text, ctx) => {
  await ctx.ask("Go on?", { ok: z.boolean() });
  return `${text}?`;
});
const laterAsk = step("ask", (text, ctx) => (ctx.iteration === 1 ? ctx.run(ask, text) : text));
const joined = (flow) => sequential(flow, (all) => Object.values(all).join("|"));

/** Pauses a chain on `before`, and gives a way to open it after any deploy. */
async function pausedOn(before) {
  const store = memoryStore();
  const deploy = (flow, options = {}) => runtimeFor({ flows: { flow }, store, ...options });
  const status = await deploy(before).chain("flow", { id: "c" }).execute("");
  expect(status).toBe(ChainStatus.PAUSE_FOR_INPUT);
  return { store, deploy, open: (flow) => deploy(flow).open("c") };
}

describe("a deploy that leaves the past intact resumes", () => {
  test.each([
    [
      "an edited body",
      sequential(a, ask),
      sequential(
        step("a", () => "never"),
        ask,
      ),
      "a?",
    ],
    ["changes ahead", sequential(a, ask, b, c), sequential(a, ask, x, sequential(b)), "a?xb"],
    [
      "a step added to a nested flow",
      sequential(sequential(a, ask), c),
      sequential(sequential(a, ask, b), c),
      "a?bc",
    ],
    ["a later repeat of a step", sequential(a, ask), sequential(a, ask, a), "a?a"],
    [
      "unnamed functions built anew",
      sequential(
        (t) => `${t}1`,
        ask,
        (t) => t,
      ),
      sequential(
        (t) => `${t}2`,
        ask,
        (t) => `${t}3`,
      ),
      "1?3",
    ],
    [
      "a branch not taken",
      branch(() => "l", { l: ask, r: a }),
      branch(() => "n", { l: ask, n: x }),
      "?",
    ],
    [
      "a new sibling of a waiting step",
      joined(parallel({ a, ask })),
      joined(parallel({ x, ask, a })),
      "x|?|a",
    ],
    [
      "what earlier rounds ran after this point",
      loop(sequential(laterAsk, a), { times: 2 }),
      loop(sequential(laterAsk, x), { times: 2 }),
      "a?x",
    ],
    [
      "fewer rounds than have begun",
      loop(sequential(laterAsk, a), { times: 5 }),
      loop(sequential(laterAsk, a), { times: 1 }),
      "a?a",
    ],
  ])("%s", async (_, before, after, result) => {
    const chain = await (await pausedOn(before)).open(after);
    expect(await chain.resume({ ok: true })).toBe(ChainStatus.FINISHED_NORMAL);
    expect(chain.result).toBe(result);
  });
});

describe("a deploy that would skip, drop, reorder or repeat work is refused, and changes nothing", () => {
  const items = (body) => sequential(() => [""], forEach(body));
  test.each([
    [
      "the waiting step renamed",
      sequential(a, ask),
      sequential(a, ask.named("confirm")),
      /"sequential\/ask" has been started .* "confirm" stands in its place/,
    ],
    [
      "an earlier step inserted in a nested flow",
      sequential(a, sequential(b, ask)),
      sequential(a, sequential(x, b, ask)),
      /sequential\/sequential\/x" now comes before "b"/,
    ],
    [
      "a step added to a finished flow",
      sequential(sequential(a), ask),
      sequential(sequential(a, x), ask),
      /x" is new, but .* would skip it/,
    ],
    [
      "a finished step removed",
      sequential(a, b, ask),
      sequential(a, ask),
      /"sequential\/b" has finished but is no longer/,
    ],
    [
      "finished steps swapped",
      sequential(a, b, ask),
      sequential(b, a, ask),
      /b" now comes before "a"/,
    ],
    [
      "the taken branch removed",
      branch(() => "l", { l: ask }),
      branch(() => "l", { r: ask }),
      /branch\/l\/ask/,
    ],
    [
      "a sibling added to a finished parallel",
      sequential(parallel({ a }), ask),
      sequential(parallel({ a, x }), ask),
      /x" is new/,
    ],
    ["a waiting sibling removed", parallel({ a, ask }), parallel({ a }), /ask" has been started/],
    [
      "the body of a forEach",
      items(sequential(a, ask)),
      items(sequential(x, ask)),
      /forEach\/0\/sequential\/a/,
    ],
    [
      "the current round of a loop",
      loop(sequential(a, ask)),
      loop(sequential(x, a, ask)),
      /x" now comes before/,
    ],
    [
      "a step turned into a flow",
      sequential(ask),
      sequential(sequential(ask).named("ask")),
      /was of kind step/,
    ],
    ["another root", sequential(ask), loop(ask), /its root was "sequential"/],
  ])("%s", async (_, before, after, says) => {
    const { store, open } = await pausedOn(before);
    const stored = await store.load("c");
    const chain = await open(after);
    const refusal = { code: "FLOW_CHANGED", message: expect.stringMatching(says) };
    await expect(chain.resume({ ok: true })).rejects.toMatchObject(refusal);
    await expect(chain.wakeUp("any")).rejects.toMatchObject(refusal);
    expect(await store.load("c")).toEqual(stored);
    await expect((await open(before)).resume({ ok: true })).resolves.not.toBe(ChainStatus.ERROR);
  });
});

test("new chains start on the first version, and stored ones resume on the first that fits", async () => {
  const [oldest, older] = [sequential(a, ask, c), sequential(a, ask, b)];
  const { deploy } = await pausedOn(oldest);
  const runtime = deploy([sequential(x, ask), older, oldest]);
  const chains = [await runtime.open("c"), runtime.chain("flow")];
  await chains[1].execute("");
  for (const chain of chains) await chain.resume({ ok: true });
  expect(chains.map(({ result }) => result)).toEqual(["a?b", "x?"]);
});

test("a drained chain's next step has not begun, so a deploy may put another before it", async () => {
  const store = memoryStore();
  const halt = step("a", () => controlOf(first).halt() && "a");
  const first = runtimeFor({ flows: { flow: sequential(halt, b) }, store });
  await expect(first.chain("flow", { id: "c" }).execute("")).rejects.toThrow(/runtime is closed/);
  const next = runtimeFor({ flows: { flow: sequential(a, x, b) }, store });
  expect(await (await next.open("c")).executeForResult("")).toBe("axb");
});

test("a chain that fits no version can still be cancelled", async () => {
  const { open, deploy } = await pausedOn(sequential(a, ask));
  expect(await (await open(x)).cancel()).toBe(ChainStatus.FINISHED_ABNORMAL);
  expect(await deploy(x).requests()).toEqual([]);
});

test("a worker reports a chain that does not fit, leaves its answer, and serves the rest", async () => {
  const before = sequential(a, ask);
  const { store, deploy } = await pausedOn(before);
  await (await runtimeFor({ store }).open("c")).resume({ ok: true });
  const errors = [];
  const clock = testClock();
  const runtime = deploy(x, { clock, onError: ({ code }) => errors.push(code) });
  const fresh = runtime.chain("flow");
  await fresh.execute("", { wait: false });
  runtime.work({ concurrency: 1 });
  await clock.advance(0);
  expect([errors, await fresh.refresh()]).toEqual([["FLOW_CHANGED"], ChainStatus.FINISHED_NORMAL]);
  expect(await deploy(before).chain("flow", { id: "c" }).executeForResult("")).toBe("a?");
});

test("a worker that has set a chain aside still carries out its cancel", async () => {
  const { store, deploy } = await pausedOn(sequential(a, ask));
  await (await runtimeFor({ store }).open("c")).resume({ ok: true });
  const clock = testClock();
  const runtime = deploy(x, { clock, onError() {} });
  runtime.work();
  await clock.advance(0);
  const chain = await runtime.open("c");
  await chain.cancel("no version fits", { wait: false });
  await clock.advance(0);
  expect(await chain.refresh()).toBe(ChainStatus.FINISHED_ABNORMAL);
});

test("a changed flow inside ctx.run fails the chain, which keeps the answer for a rollback", async () => {
  const running = (inner) => step("outer", (text, ctx) => ctx.run(inner, text));
  const before = running(sequential(a, ask));
  const { open } = await pausedOn(before);
  const chain = await open(running(sequential(x, ask)));
  expect(await chain.resume({ ok: true })).toBe(ChainStatus.ERROR);
  expect(chain.error.code).toBe("FLOW_CHANGED");
  const back = await open(before);
  await back.retry();
  expect(back.result).toBe("a?");
});

test("the journal is read on the first resume after a change of structure, and only then", async () => {
  const { store, open } = await pausedOn(sequential(ask, ask, ask, ask));
  const entries = store.entries.bind(store);
  let reads = 0;
  store.entries = (...args) => ++reads && entries(...args);
  const counts = [];
  for (const last of [ask, x, x]) {
    await (await open(sequential(ask, ask, ask, last))).resume({ ok: true });
    counts.push(reads);
  }
  expect(counts).toEqual([0, 1, 1]);
});
