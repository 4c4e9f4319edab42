import { type Chain, ChainStatus, memoryStore, Runtime } from "batonflow";
import { sqlite } from "batonflow/sqlite";
import { testClock } from "batonflow/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { collect } from "../support/harness.js";
import { compile } from "./model/compile.js";
import { hash, programs } from "./model/programs.js";
import { interpret } from "./model/reference.js";
import { World } from "./model/world.js";

const CASES = Number(process.env.BATONFLOW_CASES ?? 150);
const SEED = Number(process.env.BATONFLOW_SEED ?? 1);
const INPUT = hash("input");

const cases = fc.record({
  program: programs,
  crashes: fc.array(fc.record({ at: fc.nat(25), lands: fc.boolean() }), { maxLength: 8 }),
  order: fc.nat(),
  store: fc.constantFrom("memory", "slow", "sqlite"),
  /** Who runs the chain, and whether questions are answered while their siblings still run. */
  driver: fc.constantFrom("caller", "listener", "worker"),
});

/** Plays everyone outside the chain for one process's life: answers, wakes, repairs and retries. */
async function operate({ runtime, world, clock, driver, done, sent }) {
  const options = { wait: driver !== "worker" };
  const answer = async (chain, { id, question, remembered, deadline }) => {
    if (deadline !== undefined) return;
    if (done.has(question)) world.violations.push(`${question} was asked again`);
    const variables = remembered ? { reply: "given" } : { text: hash("reply", question) };
    try {
      await chain.resume(variables, { request: id, ...options });
      if (!remembered) done.add(question);
    } catch (error) {
      // A failure beside it has withdrawn the question.
      if (error.code !== "STALE_ANSWER") throw error;
    }
  };
  const onInput = driver === "listener" ? (chain, _, request) => answer(chain, request) : undefined;
  if (driver === "worker") runtime.work();

  for (let round = 0; round < 5000; round++) {
    const chain = runtime.chain("flow", { id: "c", onInput });
    await chain.execute(INPUT, options);
    if (driver === "worker") await clock.advance("1 min");
    if ((await chain.refresh()) === ChainStatus.FINISHED_NORMAL) return chain;
    if (chain.status === ChainStatus.ERROR) {
      const { code, path, cause } = chain.error;
      const reason = cause?.message ?? code;
      expect(["broken", "LOOP_LIMIT", "OUTCOME_UNKNOWN", "CRASH_LOOP"]).toContain(reason);
      world.repaired.add(path);
      const paid = code === "OUTCOME_UNKNOWN" && world.paid.has(path);
      await chain.retry({ ...options, ...(paid && { path, output: world.paid.get(path) }) });
      continue;
    }
    const moves = chain.requests.map((request) => (handle) => answer(handle, request));
    for (const name of [...world.awaited].filter((name) => !done.has(name))) {
      moves.push(async (handle) => {
        const isRepeat = sent.has(name);
        sent.add(name);
        await handle.wakeUp(name, hash("reply", name), options).catch((error) => {
          // A crash hid that the first one had landed, and the chain has finished on it since.
          if (!isRepeat || error.code !== "INVALID_STATE") throw error;
        });
        done.add(name);
      });
    }
    const chosen = [];
    for (let count = 1 + world.random(3); count > 0; count--) {
      chosen.push(...moves.splice(world.random(moves.length || 1), 1));
    }
    await Promise.all(
      chosen.map(async (move) => move(world.random(2) ? chain : await runtime.open("c"))),
    );
    if (moves.length === 0 || world.random(3) === 0) await clock.advance("1h");
  }
  throw new Error("the chain does not finish");
}

async function check({ program, crashes, order, store: kind, driver }, totals) {
  const world = new World(order, driver === "worker" ? "1s" : 0);
  const store = kind === "sqlite" ? sqlite(":memory:") : memoryStore();
  const clock = testClock({ patience: "30s" });
  const reader = new Runtime({ store });
  const events = async () => collect((await reader.open("c")).events());
  const finishes = (all) => all.flatMap((e) => (e.type === "step.finish" ? e.path : []));
  const done = new Set();
  const sent = new Set();

  let chain: Chain | undefined;
  for (let lives = 0; !chain; lives++) {
    const life = { dead: false, writes: 0, leases: [] };
    const runtime = new Runtime({
      flows: { flow: compile(program, world) },
      store: world.connect(store, life, crashes[lives], kind === "slow"),
      context: { life },
      lease: "1h",
      clock,
      onError: (error) => life.dead || world.violations.push(error),
    });
    chain = await operate({ runtime, world, clock, driver, done, sent }).catch((error) => {
      if (!life.dead) throw error;
    });
    await runtime.close({ timeout: 0 });
    await store.renew(life.leases, 0);
    if (await store.head("c"))
      for (const path of finishes(await events())) world.recorded.add(path);
  }

  const memory = chain.memory.getAll();
  memory.log?.sort();
  expect(world.violations).toEqual([]);
  expect({ result: chain.result, memory }).toEqual(interpret(program, INPUT));
  const all = await events();
  expect(all.every(({ seq }, index) => seq === index + 1)).toBe(true);
  expect(finishes(all)).toEqual([...new Set(finishes(all))]);
  expect(await reader.requests()).toEqual([]);
  await reader.close();
  totals.crashes += world.crashes;
  totals.steps += finishes(all).length;
}

test("random flows, crashed at any write, end as the reference interpreter says", {
  timeout: 60_000 + CASES * 1000,
}, async () => {
  const totals = { crashes: 0, steps: 0 };
  const property = fc.asyncProperty(cases, (given) => check(given, totals));
  await fc.assert(property, { numRuns: CASES, seed: SEED, timeout: 50_000 });
  expect(totals.crashes).toBeGreaterThan(CASES);
  if (process.env.BATONFLOW_CASES) console.log(`${CASES} cases`, totals);
});
