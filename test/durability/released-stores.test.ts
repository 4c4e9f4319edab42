import { copyFileSync, cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ChainStatus } from "batonflow";
import { postgres } from "batonflow/postgres";
import { sqlite } from "batonflow/sqlite";
import { testClock } from "batonflow/testing";
import { describe, expect, test } from "vitest";
import { openDatabase } from "../../src/stores/sqlite/driver.js";
import { project } from "../cli/project.js";
import { flowsFor, START_TIME } from "../fixtures/0.1.0/flows.mjs";
import { collect, runtimeFor, scratch } from "../support/harness.js";
import { freshSchema, ifPostgres, sql } from "../support/postgres.js";

const fixture = (name) => new URL(`../fixtures/0.1.0/${name}`, import.meta.url);

// The lease of the batch's killed row is ended here, so that nothing depends on today's date.
const COPIES = [
  {
    name: "SQLite",
    connect: sqlite,
    async copy() {
      const file = join(scratch(), "chains.db");
      copyFileSync(fixture("sqlite.db"), file);
      const database = openDatabase(file);
      database.exec("UPDATE chains SET lease_until = 0 WHERE token IS NOT NULL");
      database.close();
      return file;
    },
    formatOf(file) {
      const database = openDatabase(file);
      const [{ user_version }] = database.prepare("PRAGMA user_version").all([]);
      database.close();
      return user_version;
    },
  },
  ...ifPostgres({
    name: "PostgreSQL",
    connect: postgres,
    async copy() {
      const { schema, url } = freshSchema();
      await sql(readFileSync(fixture("postgres.sql"), "utf8").replaceAll("release_0_1_0", schema));
      await sql(`UPDATE ${schema}.chains SET lease_until = 'epoch' WHERE token IS NOT NULL`);
      return url;
    },
    async formatOf(url) {
      const schema = new URL(url).searchParams.get("schema");
      return (await sql(`SELECT max(version) AS version FROM ${schema}.batonflow_format`)).rows[0]
        .version;
    },
  }),
];

describe.each(COPIES)("what release 0.1.0 stored in $name", ({ connect, copy, formatOf }) => {
  async function open(id) {
    const ran = [];
    const clock = testClock({ now: START_TIME });
    const flows = flowsFor((name) => ran.push(name));
    const runtime = runtimeFor({ flows, store: connect(await copy()), clock });
    return { chain: await runtime.open(id), ran, clock };
  }

  async function expectFinished(chain) {
    expect([chain.status, chain.error]).toEqual([ChainStatus.FINISHED_NORMAL, undefined]);
    const events = await collect(chain.events());
    expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
  }

  test("checking and reading it leaves it to that release, until the first write", async () => {
    const location = await copy();
    const clock = testClock({ now: START_TIME });
    const runtime = runtimeFor({ flows: flowsFor(() => {}), store: connect(location), clock });
    expect(await runtime.check()).toEqual([]);
    expect(await runtime.requests()).not.toEqual([]);
    const chain = await runtime.open("approval");
    expect(await chain.steps()).not.toEqual([]);
    expect(await formatOf(location)).toBe(1);
    await chain.resume({ approved: true });
    await expectFinished(chain);
    expect(await formatOf(location)).toBe(2);
  });

  test("an agent goes on from its tool approval", async () => {
    const { chain, ran } = await open("approval");
    expect(chain.requests).toMatchObject([{ details: { tool: "pay" } }]);
    await chain.resume({ approved: true });
    await expectFinished(chain);
    expect(chain.result.text).toBe("Done: found 1001, paid 80 for 1001");
    expect(ran).toEqual(["pay", "model"]);
  });

  test("an answer that nobody had read is applied", async () => {
    const { chain, ran } = await open("unread-answer");
    expect(chain.requests).toEqual([]);
    await chain.execute("Refund order 1001");
    await expectFinished(chain);
    expect(chain.result.text).toBe("Done: found 1001, paid 80 for 1001");
    expect(ran).toEqual(["pay", "model"]);
  });

  test("a conversation goes on from its summary", async () => {
    const { chain, ran } = await open("summary");
    await chain.resume({ text: "five" });
    await expectFinished(chain);
    expect(chain.result.text).toMatch(/^I was sent: Summary .*So far\./s);
    const said = chain.memory.get("messages").filter(({ role }) => role === "user");
    expect(said.map(({ text }) => text)).toEqual(["one", "two", "three", "four", "five"]);
    expect(ran).toEqual(["model"]);
  });

  test("a step perceives each event once, from before and after the upgrade", async () => {
    const { chain, ran } = await open("perceives");
    await chain.wakeUp("bell");
    await chain.wakeUp("bell");
    await expectFinished(chain);
    expect(chain.memory.get("heard")).toEqual([
      [],
      ["before 0", "after 0"],
      ["before 1", "after 1"],
    ]);
    const said = (await collect(chain.events())).filter(({ type }) => type === "custom");
    expect([said.length, ran]).toEqual([6, ["listener"]]);
  });

  test("a step gets the parameter that it lacked", async () => {
    const { chain, ran } = await open("parameters");
    await chain.resume({ age: 40 });
    await expectFinished(chain);
    expect([chain.result, ran]).toEqual(["hello customer,40", ["greet"]]);
  });

  test("a graph's join keeps what had arrived", async () => {
    const { chain, ran } = await open("join");
    await chain.resume({ ok: true });
    await expectFinished(chain);
    expect([chain.result, ran]).toEqual([
      "a page on kettles, spelt well; lawful: true",
      ["publish"],
    ]);
  });

  test("a race keeps its winner", async () => {
    const { chain, clock } = await open("race");
    await clock.advance("2 days");
    await chain.wakeUp("signature");
    await expectFinished(chain);
    expect(chain.result).toBe("delivered");
  });

  test("its chains are found by their labels", async () => {
    const runtime = runtimeFor({ store: connect(await copy()) });
    const all = await runtime.list();
    const { labels } = all.find((chain) => chain.labels.file);
    const found = await runtime.list({ labels: { file: labels.file } });
    expect(found).toEqual(all.filter((chain) => chain.labels.file === labels.file));
  });

  test("stats leaves out each chain's usage until the chain is next written", async () => {
    const runtime = runtimeFor({ store: connect(await copy()) });
    const chains = (await runtime.list()).length;
    expect(await runtime.stats()).toMatchObject([{ chains, unrecorded: chains }]);
    const chain = await runtime.open("approval");
    await chain.cancel();
    const { calls } = chain.usage;
    expect(calls).toBeGreaterThan(0);
    expect(await runtime.stats()).toMatchObject([{ unrecorded: chains - 1, usage: { calls } }]);
  });

  test("a batch goes on, and repeats no row", async () => {
    const { folder, run, lines } = project();
    cpSync(fixture("tickets"), folder, { recursive: true });
    const store = ["--store", await copy()];
    const batch = () => run("batch", "triage.mjs", "tickets.csv", "--column", "text", ...store);
    const rowsOf = ({ stdout }) => stdout.trim().split("\n").map(JSON.parse);

    const paused = rowsOf(await batch()).find(({ status }) => status === "PAUSE_FOR_INPUT");
    expect((await run("resume", paused.id, "ok=yes", ...store)).code).toBe(0);
    expect(rowsOf(await batch()).map(({ result }) => result)).toEqual([
      "FIRST",
      "NEEDS APPROVAL",
      "THIRD, WITH A COMMA",
      "FOURTH",
      "FIFTH",
      "FIFTH",
    ]);
    expect(lines("marks").sort()).toEqual([
      "file fifth",
      "file fifth",
      "file fourth",
      "file needs approval",
      "read fifth",
      "read fifth",
    ]);
  });
});
