import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { ChainStatus } from "batonflow";
import { sqlite } from "batonflow/sqlite";
import { testClock } from "batonflow/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../src/stores/sqlite/driver.js";
import { MIGRATIONS, migrate } from "../../src/stores/sqlite/schema.js";
import { Money, order, refund, START_TIME } from "../fixtures/format-1-flow.mjs";
import { collect, runtimeFor, scratch } from "../support/harness.js";

function copyOfFixture() {
  const file = join(scratch(), "chains.db");
  copyFileSync(new URL("../fixtures/format-1.db", import.meta.url), file);
  return file;
}

describe("a database of format 1", () => {
  function open() {
    const ran = [];
    const clock = testClock({ now: START_TIME, patience: "50s" });
    const context = { ran: (name, { chainId }) => ran.push([chainId, name]) };
    const store = sqlite(copyOfFixture());
    const runtime = runtimeFor({ flows: { refund }, store, classes: { Money }, clock, context });
    const ranIn = (id) => ran.flatMap(([chainId, name]) => (chainId === id ? name : []));
    return { runtime, clock, ranIn };
  }

  test("shows its chains in every status, with their requests and errors", async () => {
    const { runtime } = open();
    const listed = (await runtime.list()).map(({ id, status }) => [id, ChainStatus[status]]);
    expect(Object.fromEntries(listed)).toEqual({
      queued: "READY",
      asking: "PAUSE_FOR_INPUT",
      answered: "START",
      sleeping: "PAUSE_FOR_WAKE_UP",
      failed: "ERROR",
      finished: "FINISHED_NORMAL",
      cancelled: "FINISHED_ABNORMAL",
      crashed: "START",
      "crashed-paying": "START",
    });
    expect(await runtime.requests()).toMatchObject([
      { chainId: "asking", question: "Refund the lid?" },
    ]);
    expect((await runtime.open("failed")).error.cause.status).toBe(503);
    expect((await runtime.open("cancelled")).error.message).toContain("The customer withdrew");
  });

  test.each([
    [
      "queued",
      ["find", "draft", "draft", "draft", "keep", "ticket", "ticket", "save", "pay", "mail"],
    ],
    ["asking", ["save", "pay", "mail"]],
    ["answered", ["save", "pay", "mail"]],
    ["sleeping", ["pay", "mail"]],
    ["failed", ["mail"]],
    ["finished", []],
    ["crashed", ["save", "pay", "mail"]],
    ["crashed-paying", ["mail"]],
  ])("takes the %s chain to its end, repeating nothing", async (id, steps) => {
    const { runtime, clock, ranIn } = open();
    const chain = await runtime.open(id);
    await chain.execute(order());
    for (const request of chain.requests)
      await chain.resume({ approved: true }, { request: request.id });
    if (chain.status === ChainStatus.PAUSE_FOR_WAKE_UP && id !== "asking") {
      await chain.wakeUp("parcel", "the kettle");
    }
    if (id === "failed") await chain.retry();
    if (id === "crashed-paying")
      await chain.retry({ path: chain.error.path, output: "paid for the kettle" });
    await clock.advance("3 days");

    expect(await chain.executeForResult(order())).toBe("paid for the kettle");
    expect(ranIn(id)).toEqual(steps);
    expect(chain.labels).toEqual({ made: "format 1" });
    expect(chain.memory.get("case")).toStrictEqual({ order: order(), approvals: [true, true] });
    expect(chain.memory.get("history").map(({ text }) => text)).toEqual(Array(3).fill("Sorry"));
    const events = await collect(chain.events());
    expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
  });
});

describe("a migration", () => {
  const ADD = "ALTER TABLE chains ADD COLUMN owner TEXT DEFAULT 'nobody'";

  function connect(file) {
    const database = openDatabase(file);
    onTestFinished(() => database.close());
    const read = (sql) => Object.values(database.prepare(sql).all([])[0])[0];
    return { database, read };
  }

  test("runs once and keeps the chains, and this release then refuses the file", async () => {
    const file = copyOfFixture();
    const { database, read } = connect(file);
    for (let again = 0; again < 2; again++) migrate(database, file, [...MIGRATIONS, ADD]);
    expect(read("PRAGMA user_version")).toBe(MIGRATIONS.length + 1);
    expect(read("SELECT count(*) FROM chains WHERE owner = 'nobody'")).toBe(9);
    const listing = runtimeFor({ store: sqlite(file) }).list();
    await expect(listing).rejects.toMatchObject({ code: "STORE_INCOMPATIBLE" });
  });

  test("that fails half way leaves the file in its old format", async () => {
    const file = copyOfFixture();
    const { database, read } = connect(file);
    expect(() => migrate(database, file, [...MIGRATIONS, ADD, "NOT SQL"])).toThrow(/syntax/);
    expect(read("PRAGMA user_version")).toBe(1);
    expect(() => read("SELECT owner FROM chains")).toThrow(/no such column/);
    expect(await runtimeFor({ store: sqlite(file) }).list()).toHaveLength(9);
  });
});
