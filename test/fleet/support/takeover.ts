import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { ChainStatus, Runtime } from "batonflow";
import { postgres } from "batonflow/postgres";
import { temporal } from "batonflow/temporal";
import { launchScript, until } from "./processes.js";
import type { Postgres, Temporal } from "./servers.js";
import { slow } from "./slow-flow.js";

/** Kills a worker `afterMs` into a step, with default settings, and times the step's next start. */
export async function takeover(database: Postgres, { address }: Temporal, afterMs: number) {
  const { url, schema: taskQueue } = database.fresh();
  const folder = mkdtempSync(join(tmpdir(), "batonflow-takeover-"));
  const file = join(folder, "log");
  writeFileSync(file, "");
  const log = () =>
    readFileSync(file, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const workers = [0, 1].map(() => launchScript("slow-worker.ts", [url, address, taskQueue]));
  const scheduler = temporal({ address, taskQueue });
  const runtime = new Runtime({ flows: { slow }, store: postgres(url), scheduler });
  try {
    await runtime.chain("slow").execute(file, { wait: false });
    const { pid } = await until("the second step", () => log()[1]);
    await setTimeout(afterMs);
    const killedAt = Date.now();
    await workers.find((worker) => worker.pid === pid)?.kill();
    const status = ChainStatus.FINISHED_NORMAL;
    await until("the chain to finish", async () => (await runtime.list({ status }))[0]);
    return { ms: log()[2].at - killedAt, steps: log().map(({ what }) => what) };
  } finally {
    await Promise.all([runtime.close(), ...workers.map((worker) => worker.kill())]);
    rmSync(folder, { recursive: true });
  }
}
