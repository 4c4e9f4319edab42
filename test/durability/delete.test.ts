import { join } from "node:path";
import { agent, ChainStatus, loop, memoryStore, sequential, step } from "batonflow";
import { postgres } from "batonflow/postgres";
import { sqlite } from "batonflow/sqlite";
import { scriptedModel } from "batonflow/testing";
import { describe, expect, test, vi } from "vitest";
import { copyChains } from "../../src/stores/postgres/copy.js";
import { openDatabase } from "../../src/stores/sqlite/driver.js";
import { aborted, collect, gate, runtimeFor, STORES, scratch } from "../support/harness.js";
import { freshSchema, ifPostgres, sql } from "../support/postgres.js";
import { releasedStore } from "../support/released-store.js";

const asks = step("asks", (text, ctx) => ctx.ask(`Pay ${text}?`, {}));
const fails = step("fails", () => Promise.reject(new Error("down")));
/** Leaves its input in every kind of row. */
const talks = sequential(
  loop(
    step("note", (text, ctx) => {
      ctx.memory.append("notes", text.repeat(50));
      return text;
    }),
    { times: 40 },
  ),
  agent("writer", { model: scriptedModel(({ messages }) => messages.at(-1).text) }),
  (reply) => reply.text,
  asks,
);
const flows = { asks, fails, talks, ends: step("ends", (text) => text) };

describe.each(STORES)("on $name", ({ connect }) => {
  test("a chain in any status is deleted, also without its code, and the others stay", async () => {
    const store = connect();
    const runtime = runtimeFor({ flows, store: store() });
    for (const id of ["asks", "fails", "ends"]) await runtime.chain(id, { id }).execute("x");
    for (const id of ["queued", "kept"])
      await runtime.chain("asks", { id }).execute("x", { wait: false });
    const other = runtimeFor({ store: store() });
    for (const id of ["asks", "fails", "ends", "queued"]) {
      expect([await other.delete(id), await other.delete(id)]).toEqual([true, false]);
    }
    expect(await runtime.list()).toMatchObject([{ id: "kept", status: ChainStatus.READY }]);
    expect(await runtime.requests()).toEqual([]);
    expect(await runtime.chain("ends", { id: "asks" }).executeForResult("anew")).toBe("anew");
  });

  test("racing deletes stop a chain that another runtime is running", async () => {
    const store = connect();
    const held = gate();
    let signal: AbortSignal;
    const slow = step("slow", (_, ctx) => {
      signal = ctx.signal;
      return Promise.race([held.wait(), aborted(signal)]);
    });
    const runtime = runtimeFor({ flows: { slow }, store: store() });
    runtime.work();
    await runtime.chain("slow", { id: "a" }).execute("x", { wait: false });
    await held.reached;
    const deleted = await Promise.all(
      [1, 2, 3].map(() => runtimeFor({ store: store() }).delete("a")),
    );
    expect([deleted.includes(true), signal.aborted, await runtime.list()]).toEqual([
      true,
      true,
      [],
    ]);
  });
});

/** `dump` gives the rows of every table, as text by the table's name. */
const DATABASES = [
  {
    name: "SQLite",
    open() {
      const file = join(scratch(), "chains.db");
      const dump = async () => {
        const database = openDatabase(file);
        const all = (text) => database.prepare(text).all([]);
        const tables = all("SELECT name FROM sqlite_master WHERE type = 'table'");
        const rows = tables.map(({ name }) => [name, JSON.stringify(all(`SELECT * FROM ${name}`))]);
        database.close();
        return Object.fromEntries(rows);
      };
      return { store: sqlite(file), dump };
    },
  },
  ...ifPostgres({
    name: "PostgreSQL",
    open() {
      const { schema, url } = freshSchema();
      const dump = async () => {
        const tables = await sql(`SELECT tablename FROM pg_tables WHERE schemaname = '${schema}'`);
        const rows = {};
        for (const { tablename } of tables.rows) {
          rows[tablename] = JSON.stringify(
            (await sql(`SELECT * FROM ${schema}.${tablename}`)).rows,
          );
        }
        return rows;
      };
      return { store: postgres(url), dump };
    },
  }),
];

async function leaveSecrets(runtime) {
  const chain = runtime.chain("talks", { id: "secret-id", labels: { secret: "secret" } });
  await chain.execute("secret");
  await chain.wakeUp("secret", "secret", { wait: false });
}

describe.each(DATABASES)("in $name", ({ name, open }) => {
  test("after a delete every table is as it was before the chain", async () => {
    const { store, dump } = open();
    const runtime = runtimeFor({ flows, store });
    await runtime.chain("talks", { labels: { user: "7" } }).execute("public");
    const before = await dump();
    await leaveSecrets(runtime);
    const during = await dump();
    const changed = Object.keys(before).filter((table) => before[table] !== during[table]);
    const tables = "chains entries blobs snapshots memory requests inbox labels".split(" ");
    expect(changed).toEqual(expect.arrayContaining(tables));
    await runtime.delete("secret-id");
    expect(await dump()).toEqual(before);
  });

  test.runIf(name === "PostgreSQL")(
    "a chain that was copied in is found by its label, and erased whole",
    async () => {
      const source = DATABASES[0].open().store;
      await leaveSecrets(runtimeFor({ flows, store: source }));
      const { store, dump } = open();
      await collect(copyChains(source, store.db));
      const runtime = runtimeFor({ store });
      expect(await runtime.list({ labels: { secret: "secret" } })).toHaveLength(1);
      await runtime.delete("secret-id");
      expect(JSON.stringify(await dump())).not.toContain("secret");
    },
  );
});

test("a delete succeeds when another erases the chain that it is reading", async () => {
  const store = memoryStore();
  const runtime = runtimeFor({ flows, store });
  await runtime.chain("asks", { id: "a" }).execute("long ".repeat(100));
  const blobs = store.blobs.bind(store);
  const read = vi.spyOn(store, "blobs").mockImplementationOnce(async (...args) => {
    await runtimeFor({ store }).delete("a");
    return blobs(...args);
  });
  expect([await runtime.delete("a"), await runtime.list()]).toEqual([true, []]);
  expect(read).toHaveBeenCalled();
});

test("a store that cannot delete says so, before the chain is cancelled", async () => {
  const runtime = runtimeFor({ flows, store: releasedStore() });
  await runtime.chain("asks", { id: "a" }).execute("x");
  await expect(runtime.delete("a")).rejects.toThrow(/the method "delete"/);
  expect(await runtime.requests()).toHaveLength(1);
});

test("a chain that is erased while it is being opened is not found", async () => {
  const store = memoryStore();
  const runtime = runtimeFor({ flows, store });
  await runtime.chain("asks", { id: "a" }).execute("long ".repeat(100));
  const blobs = store.blobs.bind(store);
  vi.spyOn(store, "blobs").mockImplementationOnce(async (...args) => {
    await runtimeFor({ store }).delete("a");
    return blobs(...args);
  });
  await expect(runtime.open("a")).rejects.toMatchObject({ code: "CHAIN_NOT_FOUND" });
});

test("nothing is erased until the chain's undos have run", async () => {
  const refund = vi.fn().mockRejectedValueOnce(new Error("down"));
  const order = sequential(
    step("charge", { undo: refund }, (id) => id),
    asks,
  );
  const store = memoryStore();
  const runtime = runtimeFor({ flows: { order }, store });
  await runtime.chain("order", { id: "a" }).execute("x");
  await expect(runtimeFor({ store }).delete("a")).rejects.toThrow(/nothing was erased.*a worker/);
  await expect(runtime.delete("a")).rejects.toThrow(/undos still to run.*retry/);
  await (await runtime.open("a")).retry();
  expect(refund.mock.calls.map(([output]) => output)).toEqual(["x", "x"]);
  expect([await runtime.delete("a"), await runtime.list()]).toEqual([true, []]);
});
