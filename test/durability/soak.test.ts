import { fork } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { ChainStatus } from "batonflow";
import { postgres } from "batonflow/postgres";
import { sqlite } from "batonflow/sqlite";
import { parse } from "csv-parse/sync";
import { describe, expect, onTestFinished, test } from "vitest";
import { runtimeFor, scratch } from "../support/harness.js";
import { freshSchema, ifPostgres } from "../support/postgres.js";
import { audit } from "./soak/audit.js";

/** The full form takes its tickets from the column `text` of this file. */
const CSV = process.env.BATONFLOW_SOAK;
const SAMPLES = [
  "How do I reset my password?",
  "Where is order 1003?",
  "Order 1001 came broken.",
  "I would like my money back.",
];
const TICKETS = CSV
  ? parse(readFileSync(CSV), { columns: true }).map(({ text }) => text)
  : Array.from({ length: 240 }, (_, n) => SAMPLES[n % SAMPLES.length]);
const WORKERS = CSV ? 6 : 3;

const PLACES = [
  { name: "SQLite", connect: sqlite, locate: (folder) => join(folder, "chains.db") },
  ...ifPostgres({ name: "PostgreSQL", connect: postgres, locate: () => freshSchema().url }),
];

const linesOf = (file) => readFileSync(file, "utf8").split("\n").slice(0, -1).map(JSON.parse);

describe.each(PLACES)("the support desk under contention on $name", ({ connect, locate }) => {
  async function soak(kills) {
    const folder = scratch();
    const [location, log, ledger] = [locate(folder), join(folder, "log"), join(folder, "ledger")];
    for (const file of [log, ledger]) writeFileSync(file, "");
    const runtime = runtimeFor({ flows: { desk: () => {} }, store: connect(location) });
    for (const [id, text] of TICKETS.entries()) {
      await runtime.chain("desk", { id: `${id}` }).execute(text, { wait: false });
    }

    const children = [];
    const start = (role) => {
      const orders = JSON.stringify({ role, location, log, lease: kills > 0 ? "8s" : "30s" });
      const env = { PATH: process.env.PATH, DESK_LEDGER: ledger };
      const options = { execArgv: ["--import", "tsx"], env };
      children.push(fork(new URL("soak/actor.ts", import.meta.url), [orders], options));
      return children.at(-1);
    };
    const stopAll = () => children.map((child) => child.kill("SIGKILL"));
    onTestFinished(stopAll);
    for (const role of ["locker", "answerer"]) start(role);
    const workers = Array.from({ length: WORKERS }, () => start("worker"));

    const killed = new Set();
    const status = [ChainStatus.ERROR, ChainStatus.FINISHED_NORMAL];
    for (let ended = 0; ended < TICKETS.length; await delay(CSV ? 200 : 20)) {
      ended = (await runtime.list({ status })).length;
      expect(children.filter(({ exitCode }) => exitCode !== null)).toEqual([]);
      if (killed.size >= Math.min(kills, (kills * ended) / (TICKETS.length * 0.8))) continue;
      // The worker that wrote last is the likeliest to have a step in flight.
      const { pid } = linesOf(log).findLast((line) => line.started);
      const index = workers.findIndex((worker) => worker.pid === pid);
      if (index === -1) continue;
      killed.add(pid);
      workers[index].kill("SIGKILL");
      workers[index] = start("worker");
    }
    stopAll();

    const { problems, counts } = await audit(runtime, linesOf(log), killed);
    if (CSV) console.log(counts);
    expect(problems).toEqual([]);
    const refunded = linesOf(ledger).map(({ order }) => order);
    expect(refunded).toEqual([...new Set(refunded)]);
    expect(Math.min(refunded.length, counts.answers, counts.locks)).toBeGreaterThan(0);
    return counts;
  }

  const timeout = CSV ? 1_800_000 : 180_000;
  test("no step runs twice, and no store error is reported", { timeout }, async () => {
    expect(await soak(0)).toMatchObject({ chains: TICKETS.length, repeats: 0 });
  });

  test("with workers killed at random, only steps in flight repeat", { timeout }, async () => {
    expect((await soak(CSV ? 12 : 2)).kills).toBeGreaterThan(0);
  });
});
