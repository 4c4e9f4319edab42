import { expect, onTestFinished, test } from "vitest";
import { chaos } from "./support/chaos.js";
import { startPostgres, startTemporal } from "./support/servers.js";

test.for([
  { setUp: "PostgreSQL and Temporal", start: startTemporal, restarts: 2 },
  { setUp: "PostgreSQL alone", start: undefined, restarts: 1 },
])(
  "on $setUp, killed workers and restarted servers lose nothing and repeat nothing",
  { timeout: 900_000 },
  async ({ start, restarts }) => {
    const database = await startPostgres();
    onTestFinished(database.stop);
    const service = await start?.();
    onTestFinished(() => service?.stop());
    const result = await chaos(database, service, 60);
    expect(result).toMatchObject({ finished: 60, restarts, problems: [] });
    expect(result.kills).toBeGreaterThan(0);
    expect(result.answers).toBeGreaterThan(30);
  },
);
