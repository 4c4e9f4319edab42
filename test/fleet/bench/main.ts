import { cpus, loadavg } from "node:os";
import { chaos } from "../support/chaos.js";
import { type Postgres, startPostgres, startTemporal, type Temporal } from "../support/servers.js";
import { takeover } from "../support/takeover.js";
import { capacity } from "./capacity.js";
import { speed } from "./speed.js";

const PARTS: Record<string, (database: Postgres, service: Temporal) => Promise<object[]>> = {
  speed: (database, service) => speed(database, service, 1),
  crowd: (database, service) => speed(database, service, 10),
  capacity,
  /** The kills fall at different points between two renewals of the lease. */
  async takeover(database, service) {
    const rows = [];
    for (const killedAfterMs of [0, 1000, 2000, 3000, 3500]) {
      const { ms } = await takeover(database, service, killedAfterMs);
      rows.push({ killedAfterMs, takeoverSeconds: ms / 1000 });
    }
    return rows;
  },
  async chaos(database, service) {
    const { problems, ...result } = await chaos(database, service, 1000);
    for (const problem of problems) console.error(problem);
    if (problems.length > 0 || result.finished !== 1000) process.exitCode = 1;
    return [{ ...result, problems: problems.length }];
  },
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
if (names.some((name) => !Object.hasOwn(PARTS, name))) {
  console.error(`Choose from: ${Object.keys(PARTS).join(", ")}.`);
  process.exit(2);
}

const rounded = (row: object) =>
  JSON.parse(JSON.stringify(row, (_, v) => (typeof v === "number" ? Number(v.toFixed(1)) : v)));

// A plain signal would skip the exit handler that ends the servers.
process.once("SIGTERM", () => process.exit(143));

const database = await startPostgres();
try {
  const service = await startTemporal();
  try {
    const [{ server_version }] = await database.sql("SHOW server_version");
    console.log(
      `Node ${process.version}, PostgreSQL ${server_version}, ${cpus().length} x ${cpus()[0]?.model}`,
    );
    for (const name of names) {
      const before = loadavg()[0]?.toFixed(1);
      const rows = await PARTS[name]?.(database, service);
      console.log(`\n${name} (load average ${before} before, ${loadavg()[0]?.toFixed(1)} after)`);
      console.table(rows?.map(rounded));
    }
  } finally {
    await service.stop();
  }
} finally {
  await database.stop();
}
