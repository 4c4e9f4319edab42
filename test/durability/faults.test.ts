import { chmodSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ChainStatus, memoryStore, parallel, sequential, step } from "batonflow";
import { sqlite } from "batonflow/sqlite";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { Connection } from "../../src/stores/sqlite/connection.js";
import { openDatabase } from "../../src/stores/sqlite/driver.js";
import { SqliteStore } from "../../src/stores/sqlite/store.js";
import { gate, runtimeFor, scratch } from "../support/harness.js";
import { flows } from "./processes/flows.mjs";
import { stage } from "./processes/stage.js";

const context = { note() {} };
const failure = (code, message) => ({ code, message: expect.stringMatching(message) });

function withDatabase(file, sql) {
  const database = openDatabase(file);
  database.exec(`${sql}; PRAGMA wal_checkpoint(TRUNCATE)`);
  database.close();
}

function integrityOf(file) {
  const database = openDatabase(file);
  onTestFinished(() => database.close());
  return database.prepare("PRAGMA integrity_check").all([])[0].integrity_check;
}

async function pausedRefund(runtime) {
  await runtime.chain("refund", { id: "c" }).execute(0);
  await runtime.close();
}

describe("a file that is not ours", () => {
  test.each([
    {
      name: "text",
      make: (file) => writeFileSync(file, "Dear diary. ".repeat(500)),
      says: /not a SQLite database/,
    },
    { name: "one byte", make: (file) => writeFileSync(file, "x"), says: /not a SQLite database/ },
    {
      name: "another program's database",
      make: (file) => withDatabase(file, "CREATE TABLE chains (link TEXT)"),
      says: /of another program/,
    },
    {
      name: "a newer format",
      async make(file) {
        await pausedRefund(runtimeFor({ flows, store: sqlite(file), context }));
        withDatabase(file, "PRAGMA user_version = 99");
      },
      says: /format version 99.*Upgrade/,
    },
  ])("is refused untouched: $name", async ({ make, says }) => {
    const { file, runtime, effects } = stage();
    await make(file);
    const before = readFileSync(file);
    const here = runtime();
    const chain = here.chain("refund");
    await expect(chain.execute(0)).rejects.toMatchObject(failure("STORE_INCOMPATIBLE", says));
    await expect(here.list()).rejects.toMatchObject(failure("STORE_INCOMPATIBLE", says));
    await here.close();
    expect([chain.status, effects()]).toEqual([ChainStatus.READY, []]);
    expect(readFileSync(file).equals(before)).toBe(true);
  });
});

test("a path that is a folder, or below a file, says so", async () => {
  const folder = scratch();
  mkdirSync(join(folder, "folder"));
  writeFileSync(join(folder, "file"), "");
  for (const path of ["folder", "file/chains.db"]) {
    const listing = runtimeFor({ store: sqlite(join(folder, path)) }).list();
    await expect(listing).rejects.toMatchObject(failure("STORE_FAILED", /cannot be opened/));
  }
});

test("a damaged file says so", async () => {
  const { file, runtime } = stage();
  await pausedRefund(runtime());
  const copy = join(scratch(), "damaged.db");
  writeFileSync(copy, readFileSync(file).fill(7, 4096));
  const opening = runtimeFor({ store: sqlite(copy) }).open("c");
  await expect(opening).rejects.toMatchObject(failure("STORE_FAILED", /damaged/));
});

test.each([
  { name: "file", folderMode: 0o777 },
  { name: "folder", folderMode: 0o555 },
])("a read-only $name refuses the answer, and the chain goes on later", async ({ folderMode }) => {
  const { folder, file, start, runtime } = stage();
  await start({ task: "execute", flow: "refund" }).ending;
  const before = readFileSync(file);
  const setModes = (ofFiles, ofFolder) => {
    for (const name of readdirSync(folder)) chmodSync(join(folder, name), ofFiles);
    chmodSync(folder, ofFolder);
  };
  setModes(0o444, folderMode);
  const ending = await start({ task: "unprivileged", amount: 5, log: undefined }).ending;
  setModes(0o644, 0o755);
  expect(ending).toEqual(failure("STORE_FAILED", /permissions/));
  expect(readFileSync(file).equals(before)).toBe(true);
  expect(await (await runtime().open("c")).resume({ amount: 5 })).toBe(ChainStatus.FINISHED_NORMAL);
});

describe("a full disk", () => {
  test("fails the call, and the chain goes on from its last step once there is room", async () => {
    const { file, start, effects, runtime } = stage();
    const ending = await start({ task: "execute", flow: "hoard", lease: 100 }, 1000).ending;
    expect(ending).toEqual(failure("STORE_FAILED", /free space/));
    expect(integrityOf(file)).toBe("ok");
    const chain = await runtime().open("c");
    expect(chain.status).toBe(ChainStatus.START);
    expect(chain.memory.get("pages")).toHaveLength(effects().length - 1);

    expect(await chain.executeForResult(0)).toBe(40);
    expect(chain.memory.get("pages")).toHaveLength(40);
    expect(effects()).toHaveLength(41);
  });

  test("is named when SQLite reports it, and the same connection recovers", async () => {
    const connection = new Connection(join(scratch(), "c.db"), { fullSync: false, busyMs: 0 });
    const runtime = runtimeFor({ flows, store: new SqliteStore(connection), context });
    connection.all("PRAGMA max_page_count = 100");
    const chain = runtime.chain("hoard");
    await expect(chain.execute(0)).rejects.toMatchObject(failure("STORE_FAILED", /disk is full/));
    expect(chain.status).toBe(ChainStatus.START);
    connection.all("PRAGMA max_page_count = 100000");
    expect(await chain.executeForResult(0)).toBe(40);
  });
});

describe("a locked file", () => {
  async function locked(busyTimeout) {
    const file = join(scratch(), "chains.db");
    const runtime = runtimeFor({ flows, store: sqlite(file, { busyTimeout }), context });
    const chain = runtime.chain("refund");
    await chain.execute(0);
    const other = openDatabase(file);
    onTestFinished(() => other.close());
    other.exec("BEGIN IMMEDIATE");
    return { runtime, chain, unlock: () => other.exec("ROLLBACK") };
  }

  test("can be read, and refuses an answer without using it up", async () => {
    const { runtime, chain, unlock } = await locked(50);
    const answering = chain.resume({ amount: 1 });
    await expect(answering).rejects.toMatchObject(failure("STORE_FAILED", /locked by another/));
    expect(await runtime.requests()).toHaveLength(1);
    unlock();
    expect(await chain.resume({ amount: 1 })).toBe(ChainStatus.FINISHED_NORMAL);
  });

  test("is waited for without blocking the process", async () => {
    const { chain, unlock } = await locked("50s");
    setTimeout(unlock, 150);
    expect(await chain.resume({ amount: 1 })).toBe(ChainStatus.FINISHED_NORMAL);
  });
});

describe("a write that fails", () => {
  function failing(matches) {
    const store = memoryStore();
    const commit = store.commit.bind(store);
    const state = { broken: true };
    store.commit = async (lease, given) => {
      if (state.broken && matches(given)) throw new Error("the disk fell off");
      return commit(lease, given);
    };
    return { store, state };
  }

  test.each([
    { name: "a pause", last: (_, ctx) => ctx.ask("Sure?", { ok: z.boolean() }) },
    { name: "a success", last: (_, ctx) => ctx.memory.set("paid", true) },
  ])("is never shown or heard as $name", async ({ last }) => {
    const { store } = failing(({ release, opened, memory }) => release || opened || memory);
    const chain = runtimeFor({ flows: { last }, store }).chain("last");
    const heard = [];
    chain.on(({ type }) => heard.push(type));
    await expect(chain.execute()).rejects.toThrow("the disk fell off");
    expect(heard).toEqual(["chain.status", "step.start"]);
    expect([chain.status, chain.requests, chain.memory.getAll()]).toEqual([
      ChainStatus.START,
      [],
      {},
    ]);
  });

  test.each([0, 1, 2, 3])(
    "never loses a person's result, if it is write %i after it",
    async (at) => {
      let writes = -Infinity;
      let charges = 0;
      const { store, state } = failing(() => writes++ >= at);
      const charge = step("charge", { atMostOnce: true }, () => Promise.reject(++charges));
      const sibling = step("sibling", (_, ctx) => ctx.waitFor("never"));
      const flow = parallel([sibling, sequential(charge, (paid, ctx) => ctx.stop(paid))]);
      const chain = runtimeFor({ flows: { flow }, store }).chain("flow");
      await chain.execute();
      writes = 0;
      await chain.retry({ path: chain.error.path, output: "paid" }).catch(() => {});
      state.broken = false;
      expect([await chain.executeForResult(), charges]).toEqual(["paid", 1]);
    },
  );

  test("is reported by a worker, which goes on when the store is back", async () => {
    const { store, state } = failing(() => true);
    const reported = gate();
    const flow = sequential(step("only", () => "done"));
    const runtime = runtimeFor({ flows: { flow }, store, onError: () => void reported.wait() });
    const chain = runtime.chain("flow");
    await chain.execute(undefined, { wait: false });
    runtime.work();
    await reported.reached;
    state.broken = false;
    await expect.poll(() => chain.refresh()).toBe(ChainStatus.FINISHED_NORMAL);
  });
});
