import { randomBytes } from "node:crypto";
import pg from "pg";
import { onTestFinished } from "vitest";

/** `npm run test:fleet` starts a server, sets this, and runs the tests whose names say PostgreSQL. */
const SERVER = process.env.BATONFLOW_TEST_POSTGRES;

/** The entry for a `describe.each` list, if there is a server to run it on. */
export const ifPostgres = <T>(entry: T): T[] => (SERVER ? [entry] : []);

export async function sql(text: string) {
  const client = new pg.Client(SERVER);
  await client.connect();
  return client.query(text).finally(() => client.end());
}

/** A schema that does not exist yet, and is dropped when the test ends. */
export function freshSchema() {
  const schema = `test_${randomBytes(6).toString("hex")}`;
  const url = new URL(SERVER as string);
  url.searchParams.set("schema", schema);
  onTestFinished(async () => void (await sql(`DROP SCHEMA IF EXISTS ${schema} CASCADE`)));
  return { schema, url: url.href };
}
