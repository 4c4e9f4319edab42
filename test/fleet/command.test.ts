import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { installed, startCommand } from "./support/command.js";
import { until } from "./support/processes.js";
import { type Postgres, startPostgres, startTemporal, type Temporal } from "./support/servers.js";

const DESK = installed("examples/support-desk/flow.ts");
const TICKET = "Order 1005 came broken.";

let database: Postgres;
let service: Temporal;
beforeAll(async () => {
  database = await startPostgres();
  service = await startTemporal();
});
afterAll(() => Promise.all([database?.stop(), service?.stop()]));

/** Commands on one new store and task queue. None may print the password. */
function setUp() {
  const { url, schema } = database.fresh();
  const folder = mkdtempSync(join(tmpdir(), "batonflow-command-"));
  const env = {
    TEMPORAL_TASK_QUEUE: schema,
    DESK_LEDGER: join(folder, "ledger"),
    BATONFLOW_MODEL: "",
    BATONFLOW_TOKEN: undefined,
  };
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const start = (...args: string[]) => {
    const child = startCommand([...args, "--store", url], env);
    onTestFinished(async () => {
      await child.kill();
      expect(child.output()).not.toMatch(/postgres(ql)?:\/\/[^\s/@]*:[^\s/@]+@/);
    });
    return child;
  };
  const run = async (code: number, ...args: string[]) => {
    const child = start(...args);
    expect(await child.exited, child.output()).toBe(code);
    return child.output();
  };
  return { start, run };
}

test("the commands work on PostgreSQL", async () => {
  const { run } = setUp();
  await Promise.all(["a", "b"].map((id) => run(3, "run", DESK, TICKET, "--id", id)));
  await Promise.all([
    expect(run(0, "requests")).resolves.toContain("Refund $780.00"),
    expect(run(0, "show", "a")).resolves.toContain("approve"),
    expect(run(2, "retry", "a")).resolves.toContain("INVALID_STATE"),
    run(0, "check", DESK),
  ]);
  await run(3, "wake", "b", "unheard");
  await run(0, "cancel", "b");
  expect(await run(0, "resume", "a", "approved=true")).toContain("refunded $780.00");
  expect(await run(0, "list")).toMatch(/FINISHED_NORMAL/);
  expect(await run(0, "prune", "--older-than", "0s")).toContain("2");
}, 300_000);

test("a worker on Temporal runs what other commands store, and stops on SIGTERM", async () => {
  const { start, run } = setUp();
  const worker = start("worker", DESK, "--temporal", service.address);
  await run(0, "run", DESK, TICKET, "--id", "a", "--no-wait");
  await until("the pause", () => worker.output().includes('"a" PAUSE_FOR_INPUT'));
  await run(0, "resume", "a", "approved=false", "--no-wait");
  await until("the end", () => worker.output().includes('"a" FINISHED_NORMAL'));
  expect(await worker.kill("SIGTERM")).toBe(0);
}, 300_000);

test("the server on Temporal starts a chain, takes its answer and streams its events", async () => {
  const { start } = setUp();
  const server = start("serve", DESK, "--temporal", service.address, "--port", "0");
  const address = await until("the server", () => server.output().match(/http:\/\/[\d.:]+/)?.[0]);
  const chains = `${address}/api/chains`;
  const post = async (url: string, body: object) => {
    const headers = { "content-type": "application/json" };
    expect((await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })).status).toBe(
      202,
    );
  };
  await post(chains, { flow: "support-desk", id: "a", input: TICKET });
  const { id } = await until(
    "the question",
    async () => (await (await fetch(`${chains}/a`)).json()).requests[0],
  );
  const events = await fetch(`${chains}/a/events`, { headers: { accept: "text/event-stream" } });
  await post(`${chains}/a/resume`, { request: id, variables: { approved: true } });
  expect(await events.text()).toContain("refunded $780.00");
  expect(await server.kill("SIGTERM")).toBe(0);
}, 300_000);
