import { expect, onTestFinished, test } from "vitest";
import { chaos } from "./support/chaos.js";
import { startPostgres, startTemporal } from "./support/servers.js";

test("killed workers and restarted servers lose nothing and repeat nothing", async () => {
  const database = await startPostgres();
  onTestFinished(database.stop);
  const service = await startTemporal();
  onTestFinished(service.stop);
  const result = await chaos(database, service, 60);
  expect(result).toMatchObject({ finished: 60, restarts: 2, problems: [] });
  expect(result.kills).toBeGreaterThan(0);
  expect(result.answers).toBeGreaterThan(30);
}, 900_000);
