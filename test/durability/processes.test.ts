import { setTimeout as delay } from "node:timers/promises";
import { ChainStatus } from "batonflow";
import { sqlite } from "batonflow/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { collect } from "../support/harness.js";
import { stage } from "./processes/stage.js";

const KILLS = Number(process.env.BATONFLOW_KILLS ?? 5);
const lease = 100;

test("processes killed at random moments lose nothing, and repeat nothing that was recorded", {
  timeout: 60_000 + KILLS * 5000,
}, async () => {
  const { start, notes, runtime, clearLog } = stage();
  const reader = runtime();
  const recorded = new Set();
  const answered = new Set();
  const keys = new Map();
  const questions = new Map();
  let after = 0;
  let repeats = 0;

  async function audit() {
    const lines = notes();
    clearLog();
    for (const { effect, key } of lines.filter((line) => line.effect)) {
      expect(recorded.has(effect), `${effect} ran after it was recorded`).toBe(false);
      if (keys.has(effect)) repeats++;
      expect(keys.get(effect) ?? key).toBe(key);
      keys.set(effect, key);
    }
    const chain = await reader.open("c");
    for await (const event of chain.events({ after })) {
      expect(event.seq).toBe(++after);
      if (event.type === "step.finish") recorded.add(event.path);
      if (event.type !== "request.open") continue;
      expect(questions.has(event.request.question)).toBe(false);
      questions.set(event.request.question, event.request.id);
    }
    for (const { told, accepted } of lines) {
      if (told) expect(recorded.has(told), `${told} was announced, but is lost`).toBe(true);
      if (accepted) answered.add(accepted);
    }
    expect(chain.requests.filter(({ question }) => answered.has(question))).toEqual([]);
    return chain;
  }

  for (let kill = 0; kill < KILLS; kill++) {
    const { child, ending, spoke } = start({ task: "ledger", lease });
    await spoke;
    await delay(Math.random() * 80);
    child.kill("SIGKILL");
    expect(await ending).toEqual({ signal: "SIGKILL" });
    await audit();
  }
  const ending = await start({ task: "ledger", lease, finish: true }).ending;
  const chain = await audit();
  expect(ending).toEqual({ status: "FINISHED_NORMAL", result: questions.size * 3 });
  expect(chain.memory.get("done").toSorted()).toEqual([...keys.keys()].sort());
  expect(keys.size).toBe(questions.size * 5);
  if (process.env.BATONFLOW_KILLS) console.log({ kills: KILLS, effects: keys.size, repeats });
});

test("a worker takes over a killed process's chain, and repeats only the step in flight", async () => {
  const { start, notes, effects, runtime } = stage();
  await start({ task: "execute", flow: "job", lease, signals: { second: "SIGKILL" } }).ending;
  const here = runtime();
  const chain = await here.open("c");
  expect(chain.status).toBe(ChainStatus.START);
  here.work();
  await expect.poll(() => chain.refresh()).toBe(ChainStatus.PAUSE_FOR_INPUT);
  expect(effects()).toEqual(["first", "second", "second", "third"]);
  expect(new Set(notes().flatMap(({ key }) => key ?? [])).size).toBe(3);
});

test("a process frozen past its lease writes nothing when it wakes, and starts no step", async () => {
  const { file, start, notes, effects, runtime } = stage();
  const frozen = start({ task: "execute", flow: "job", lease, signals: { second: "SIGSTOP" } });
  await expect.poll(() => notes().at(-1)?.signal).toBe("SIGSTOP");
  expect(await runtime().chain("job", { id: "c" }).execute(0)).toBe(ChainStatus.PAUSE_FOR_INPUT);

  const store = sqlite(file);
  onTestFinished(() => store.close());
  const contents = async () => [await store.load("c"), await store.entries("c", 0, 1000)];
  const before = await contents();
  frozen.child.kill("SIGCONT");
  expect(await frozen.ending).toEqual({ status: "PAUSE_FOR_INPUT" });
  expect(await contents()).toEqual(before);
  expect(effects()).toEqual(["first", "second", "second", "third"]);
});

test("of eight processes that answer at once, one wins, and the refund is paid once", async () => {
  const { start, effects, runtime } = stage();
  const chain = runtime().chain("refund", { id: "c" });
  await chain.execute(0);
  const racers = Array.from({ length: 8 }, (_, amount) => start({ task: "answer", amount }));
  await Promise.all(racers.map(({ spoke }) => spoke));
  for (const { child } of racers) child.send("go");
  const endings = await Promise.all(racers.map(({ ending }) => ending));

  const winner = endings.findIndex(({ status }) => status === "FINISHED_NORMAL");
  expect(endings.filter(({ code }) => code === "STALE_ANSWER")).toHaveLength(7);
  await chain.refresh();
  expect(chain.result).toBe(winner);
  expect(effects()).toEqual(["find", "pay", "mail"]);
});

test("a step that kills five processes in a row ends in CRASH_LOOP, and can be retried", async () => {
  const { start, effects, runtime } = stage();
  const orders = { task: "execute", flow: "job", lease, signals: { second: "SIGKILL" } };
  for (let life = 0; life < 5; life++) expect(await start(orders).ending).toHaveProperty("signal");
  expect(await start(orders).ending).toEqual({ status: "ERROR" });
  const chain = await runtime().open("c");
  expect(chain.error).toMatchObject({ code: "CRASH_LOOP", path: "sequential/second" });
  expect(await chain.retry()).toBe(ChainStatus.PAUSE_FOR_INPUT);
  expect(effects()).toEqual(["first", ...Array(6).fill("second"), "third"]);
});

test.each([
  ["polled", "parallel/1/poison"],
  ["polledOnce", "step/poison"],
])(
  "what kills its process is stopped, though a step beside it makes progress: %s",
  async (flow, path) => {
    const { start, effects, runtime } = stage();
    const orders = { task: "execute", flow, lease, signals: { poison: "SIGKILL" } };
    for (let life = 0; life < 5; life++)
      expect(await start(orders).ending).toHaveProperty("signal");
    expect(await start(orders).ending).toEqual({ status: "ERROR" });
    const { error } = await runtime().open("c");
    expect(error).toMatchObject({ code: "CRASH_LOOP", path });
    expect(effects()).toHaveLength(5);
  },
);

test("a chain that kills its worker is stopped alone, and its neighbours finish", async () => {
  const { start, effects, runtime } = stage();
  const here = runtime();
  await here.chain("poisoned", { id: "c" }).execute(0, { wait: false });
  for (let n = 0; n < 4; n++) await here.chain("healthy").execute(n, { wait: false });
  const orders = { task: "work", lease: 400, signals: { poison: "SIGKILL" } };
  let ending = await start(orders).ending;
  for (let life = 1; ending.signal && life < 8; life++) {
    await delay(orders.lease);
    ending = await start(orders).ending;
  }
  expect(ending).toEqual({ status: "ERROR" });
  expect(await here.list({ status: ChainStatus.FINISHED_NORMAL })).toHaveLength(4);
  expect(effects().filter((name) => name === "poison")).toHaveLength(5);
  expect(effects().filter((name) => name === "healthy").length).toBeLessThanOrEqual(4 * 3);
}, 60_000);

test.each([
  { decision: "to run it again", given: {}, result: 0, charges: ["charge", "charge"] },
  {
    decision: "on its result",
    given: { path: "sequential/charge", output: 9 },
    result: 9,
    charges: ["charge"],
  },
])("an atMostOnce step in flight at a kill waits for a decision $decision", async (row) => {
  const { start, effects, runtime } = stage();
  await start({ task: "execute", flow: "charge", lease, signals: { charge: "SIGKILL" } }).ending;
  const chain = runtime().chain("charge", { id: "c" });
  expect(await chain.execute(0)).toBe(ChainStatus.ERROR);
  expect(chain.error).toMatchObject({ code: "OUTCOME_UNKNOWN", path: "sequential/charge" });
  expect(effects()).toEqual(["first", "charge"]);

  await chain.retry(row.given);
  expect(chain.result).toBe(row.result);
  expect(effects()).toEqual(["first", ...row.charges, "third"]);
  expect((await collect(chain.events())).at(-1).status).toBe(ChainStatus.FINISHED_NORMAL);
});

test("processes that start one id on a new file at once run it once", async () => {
  const { start, effects } = stage();
  const all = Array.from({ length: 4 }, () => start({ task: "execute", flow: "job" }).ending);
  expect(await Promise.all(all)).toEqual(Array(4).fill({ status: "PAUSE_FOR_INPUT" }));
  expect(effects()).toEqual(["first", "second", "third"]);
});
