import { postgres } from "batonflow/postgres";
import { describe, expect, test, vi } from "vitest";
import { Connection } from "../../src/stores/sqlite/connection.js";
import { SqliteStore } from "../../src/stores/sqlite/store.js";
import { runtimeFor } from "../support/harness.js";
import { freshSchema, ifPostgres, sql } from "../support/postgres.js";

const HOUR = 3_600_000;
/** 5,000 chains, one an hour. All have one plan, and ten have each user. */
const fill = (
  table,
) => `WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 5000)
  INSERT INTO ${table} (id, flow, labels, status, created_at, updated_at)
  SELECT 'c' || n, 'f', '{"plan":"pro","user":"' || (n % 500) || '"}', 10, n * ${HOUR}.0, 0 FROM numbers`;

/** `planOf` gives the plan of the last statement of some work, as text. */
const DATABASES = [
  {
    name: "SQLite",
    fromLabel: /^SEARCH l USING PRIMARY KEY \(name=\? AND value=\?/,
    wholeTable: /SCAN (chains|labels|l)\b/,
    async open() {
      const connection = new Connection(":memory:", { fullSync: false, busyMs: 0 });
      await connection.transaction("write", () => connection.run(fill("chains")));
      const all = vi.spyOn(connection, "all");
      const planOf = async (work) => {
        await work;
        const [text, ...values] = all.mock.lastCall;
        return connection
          .all(`EXPLAIN QUERY PLAN ${text}`, ...values)
          .map(({ detail }) => detail)
          .join("\n");
      };
      return { runtime: runtimeFor({ store: new SqliteStore(connection) }), planOf, all };
    },
  },
  ...ifPostgres({
    name: "PostgreSQL",
    fromLabel: /labels_pkey/,
    wholeTable: /Seq Scan/,
    async open() {
      const { schema, url } = freshSchema();
      const store = postgres(url);
      const runtime = runtimeFor({ store });
      await runtime.list();
      await sql(`${fill(`${schema}.chains`)}; ANALYZE ${schema}.chains, ${schema}.labels`);
      const { query } = store.db;
      const seen = vi.fn(query);
      Object.assign(store.db, { query: seen, read: seen });
      const planOf = async (work) => {
        await work;
        const [text, ...values] = seen.mock.lastCall;
        return (await query(`EXPLAIN ${text}`, ...values)).flatMap(Object.values).join("\n");
      };
      return { runtime, planOf };
    },
  }),
];

describe.each(DATABASES)("in $name", ({ open, fromLabel, wholeTable }) => {
  test("an index serves each filter, and the stats of a day", async () => {
    const { runtime, planOf } = await open();
    const day = { since: 4800 * HOUR, until: 4824 * HOUR };
    const cases = [
      [fromLabel, () => runtime.list({ labels: { user: "7" }, limit: 50 })],
      [
        fromLabel,
        () => runtime.list({ labels: { plan: "pro", user: "7" }, after: "c7", limit: 50 }),
      ],
      [/chains_by_creation/, () => runtime.list({ since: day.since, limit: 50 })],
      [
        /chains_by_creation/,
        () => runtime.list({ until: 24 * HOUR, newestFirst: true, limit: 50 }),
      ],
      [/chains_by_creation/, () => runtime.stats(day)],
      [/chains_by_creation/, () => runtime.stats({ ...day, flow: "f" })],
    ];
    for (const [index, read] of cases) {
      const plan = await planOf(read());
      expect(plan, String(read)).toMatch(index);
      expect(plan, String(read)).not.toMatch(wholeTable);
    }
  });
});

test("SQLite starts from the rarest label", async () => {
  const { runtime, all } = await DATABASES[0].open();
  expect(await runtime.list({ labels: { plan: "pro", user: "7" } })).toHaveLength(10);
  expect(all.mock.lastCall.slice(1, 5)).toEqual(["user", "7", "plan", "pro"]);
});
