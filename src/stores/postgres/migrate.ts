import { FlowError } from "../../core/errors.js";
import { codeOf } from "./faults.js";
import type { Query } from "./pool.js";
import { MIGRATIONS } from "./schema.js";

/** What a process is told when another has just made the same schema, table or version row. */
const DUPLICATE = /^(42P06|42P07|23505)$/;
/** "Btnf", the first half of the advisory lock's key. */
const LOCK = 0x42746e66;

function refuse(message: string): never {
  throw new FlowError("STORE_INCOMPATIBLE", message);
}

/** The schema's format version: 0 if it is empty, and undefined if it does not exist. */
async function formatOf(query: Query, schema: string, store: string): Promise<number | undefined> {
  const [found] = await query<{ encoding: string; tables: string[] | null; present: boolean }>(
    `SELECT current_setting('server_encoding') AS encoding, count(n.oid) > 0 AS present,
        json_agg(relname) FILTER (WHERE relkind IN ('r', 'p')) AS tables
      FROM pg_namespace n LEFT JOIN pg_class ON relnamespace = n.oid WHERE nspname = $1`,
    schema,
  );
  if (found?.encoding !== "UTF8") {
    refuse(
      `The store ${store} has the encoding ${found?.encoding}, which cannot hold all text. Use a database created with ENCODING 'UTF8'.`,
    );
  }
  if (!found.tables) return found.present ? 0 : undefined;
  if (!found.tables.includes("batonflow_format")) {
    refuse(
      `The schema "${schema}" of the store ${store} holds another program's tables, and was left untouched. Choose another schema.`,
    );
  }
  const sql = `SELECT max(version) AS version FROM "${schema}".batonflow_format`;
  return (await query<{ version: number }>(sql))[0]?.version;
}

/** Sets up a new schema, and leaves one of an older format to the release that uses it. */
export async function setUp(query: Query, schema: string, store: string): Promise<void> {
  const version = await formatOf(query, schema, store);
  if (!version || version > MIGRATIONS.length) await migrate(query, schema, store);
}

/**
 * Brings the schema to the latest format. Each migration is sent as one message, so it is one
 * transaction and a process that freezes cannot keep its lock. Of several processes that start at
 * once, the first to insert the version's row wins, and the rest look again.
 */
export async function migrate(query: Query, schema: string, store: string): Promise<void> {
  const quoted = `"${schema}"`;
  let version = await formatOf(query, schema, store);
  for (;;) {
    const next = MIGRATIONS[version ?? 0];
    if (!next) break;
    let lost: unknown;
    await query(
      `SELECT pg_advisory_xact_lock(${LOCK}, hashtext('${schema}'));
      ${version === undefined ? `CREATE SCHEMA ${quoted};` : ""}
      ${version ? "" : `CREATE TABLE ${quoted}.batonflow_format (version integer PRIMARY KEY);`}
      INSERT INTO ${quoted}.batonflow_format VALUES (${(version ?? 0) + 1});
      ${next(quoted)}`,
    ).catch((error) => {
      if (!DUPLICATE.test(codeOf(error))) throw error;
      lost = error;
    });
    const before = version;
    version = await formatOf(query, schema, store);
    if (lost && version === before) throw lost;
  }
  if (version !== MIGRATIONS.length) {
    refuse(
      `The store ${store} has format version ${version}, newer than this Batonflow's ${MIGRATIONS.length}, and was left untouched. Upgrade Batonflow.`,
    );
  }
}
