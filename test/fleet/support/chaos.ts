import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { ChainStatus, type InputRequest, Runtime } from "batonflow";
import { postgres } from "batonflow/postgres";
import { temporal } from "batonflow/temporal";
import { audit } from "./audit.js";
import { answerTo, heldDesk, ticketOf } from "./desk.js";
import { launchScript } from "./processes.js";
import type { Postgres, Temporal } from "./servers.js";

const STALL_MS = 180_000;

/**
 * Runs tickets through three worker processes. One is killed every 3 to 9 seconds, and PostgreSQL
 * and Temporal each crash once. Tickets are fed in as others finish, so that all of that hits some.
 * Without a Temporal service, the workers poll PostgreSQL.
 */
export async function chaos(database: Postgres, service: Temporal | undefined, chains: number) {
  const { url, schema: taskQueue } = database.fresh();
  const address = service?.address ?? "";
  const folder = mkdtempSync(join(tmpdir(), "batonflow-chaos-"));
  const hire = () => launchScript("desk-worker.ts", [url, address, taskQueue, folder]);
  const workers = [hire(), hire(), hire()];
  const tally = { kills: 0, restarts: 0, signalsMissed: 0 };
  const runtime = new Runtime({
    flows: { desk: heldDesk },
    store: postgres(url, { retryFor: "2m" }),
    scheduler: service && temporal({ address, taskQueue }),
    onError: () => tally.signalsMissed++,
  });
  const accepted = new Set<string>();
  let [started, ended, movedAt, over] = [0, 0, Date.now(), false];

  async function repeat(pause: () => number, work: () => Promise<unknown>) {
    while (!over) await work().then(() => setTimeout(pause()));
  }
  async function watch() {
    const count = (await runtime.list({ status: [ChainStatus.ERROR, ChainStatus.FINISHED_NORMAL] }))
      .length;
    if (count > ended) [ended, movedAt] = [count, Date.now()];
    const dead = workers.find((worker) => !worker.isRunning() && !worker.wasKilled());
    if (dead) throw new Error(`A worker died by itself:\n${dead.output().slice(-4000)}`);
    if (Date.now() - movedAt > STALL_MS) {
      const said = workers.map((worker) => worker.output().slice(-2000)).join("\n---\n");
      throw new Error(`Stalled with ${ended} chains ended. The workers said:\n${said}`);
    }
    over ||= ended === chains;
  }
  async function feed() {
    const room = Math.min(chains, ended + Math.min(chains / 4, 100)) - started;
    const batch = Array.from({ length: Math.min(room, 10) }, () => started++);
    await Promise.all(
      batch.map((n) =>
        runtime.chain("desk", { id: `${n}` }).execute(ticketOf(n).message, { wait: false }),
      ),
    );
  }
  /** Each request is answered once, so any refusal is a fault and ends the run. */
  async function answer({ id, chainId, question }: InputRequest) {
    const chain = await runtime.open(chainId);
    await chain.resume(answerTo(question), { request: id, by: id, wait: false });
    accepted.add(id);
  }
  async function kill() {
    const busy = workers.filter((worker) => worker.output().includes("at work"));
    const victim = busy[Math.floor(Math.random() * busy.length)];
    // On a slow machine, workers could otherwise be killed faster than they start.
    if (!victim || busy.length < 2) return;
    await victim.kill();
    workers[workers.indexOf(victim)] = hire();
    tally.kills++;
  }
  async function crash() {
    const next = [database, service][tally.restarts];
    if (!next || ended < (chains * (tally.restarts + 1)) / 4) return;
    await next.restart();
    tally.restarts++;
  }

  const begun = Date.now();
  const loops = [
    repeat(() => 250, watch),
    repeat(() => 100, feed),
    repeat(
      () => 200,
      async () => Promise.all((await runtime.requests()).map(answer)),
    ),
    repeat(() => 3000 + Math.random() * 6000, kill),
    repeat(() => 100, crash),
  ];
  try {
    await Promise.race(loops);
    const seconds = Math.round((Date.now() - begun) / 1000);
    await Promise.all(loops);
    return { ...(await audit(runtime, folder, accepted)), ...tally, seconds };
  } finally {
    over = true;
    await Promise.allSettled(loops);
    await Promise.all([runtime.close(), ...workers.map((worker) => worker.kill())]);
    rmSync(folder, { recursive: true });
  }
}
