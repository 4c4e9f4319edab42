import { type Duration, toMilliseconds } from "../../core/duration.js";
import { FlowError } from "../../core/errors.js";
import { checkCount, checkOptions } from "../../core/options.js";
import { describeType } from "../../core/plain.js";
import type { Store } from "../../journal/index.js";
import { Database } from "./database.js";
import type { PostgresPool } from "./pool.js";
import { PostgresStore } from "./store.js";
import { checkUrl } from "./url.js";

export type { PostgresPool };

export interface PostgresOptions {
  /** Holds all of the store's tables. Default: the URL's `?schema=`, or else `"batonflow"`. */
  schema?: string;
  /** The most connections it opens for queries, when given a URL. Default 10. */
  poolSize?: number;
  /** How long a call is tried again while the database is unreachable. Default 30 s. */
  retryFor?: Duration;
}

function checkSchema(name: unknown): string {
  if (typeof name === "string" && /^(?!pg_)[a-z_][a-z0-9_]{0,62}$/.test(name)) return name;
  throw new FlowError(
    "INVALID_ARGUMENT",
    `A schema's name must be up to 63 lower-case letters, digits and "_", and start with neither a digit nor "pg_". ${JSON.stringify(name)} is not.`,
  );
}

function checkPool(pool: PostgresPool, options: PostgresOptions): void {
  if (typeof pool?.query !== "function" || typeof pool.totalCount !== "number") {
    const message = `postgres takes a URL or a pg.Pool, not ${describeType(pool)}.`;
    throw new FlowError("INVALID_ARGUMENT", message);
  }
  if (options.poolSize !== undefined) {
    const message = "poolSize applies only with a URL. Set max on your own pool instead.";
    throw new FlowError("INVALID_ARGUMENT", message);
  }
}

/**
 * Keeps chains in a PostgreSQL schema, which is created on first use. Processes on any number of
 * machines can share it. A pool that you pass in stays open when the store is closed.
 */
export function postgres(source: string | PostgresPool, options: PostgresOptions = {}): Store {
  checkOptions("postgres", options, ["schema", "poolSize", "retryFor"], "INVALID_ARGUMENT");
  if (typeof source !== "string") checkPool(source, options);
  const inUrl = typeof source === "string" ? checkUrl(source).searchParams.get("schema") : null;
  const database = new Database(source, {
    schema: checkSchema(options.schema ?? inUrl ?? "batonflow"),
    poolSize: checkCount("poolSize", options.poolSize ?? 10, 1, "INVALID_ARGUMENT"),
    retryMs: toMilliseconds(options.retryFor ?? "30s", "retryFor"),
  });
  return new PostgresStore(database);
}
