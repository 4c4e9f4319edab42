import { FlowError } from "../../core/errors.js";

/** A `Pool` of the `pg` package. Described by shape, so that these types do not need `@types/pg`. */
export interface PostgresPool {
  readonly totalCount: number;
  query(query: { text: string; values?: unknown[] }): Promise<{ rows: unknown[] }>;
  connect(): Promise<unknown>;
  on(event: "error", listener: (error: Error) => void): unknown;
  off(event: "error", listener: (error: Error) => void): unknown;
  end(): Promise<void>;
}

const CONNECT_MS = 10_000;

export async function createPool(url: string, size: number): Promise<PostgresPool> {
  const { default: pg } = await import("pg").catch((cause) => {
    const message = "The PostgreSQL store needs the pg package. Run: npm install pg";
    throw new FlowError("MISSING_DEPENDENCY", message, { cause });
  });
  return new pg.Pool({
    connectionString: url,
    max: size,
    connectionTimeoutMillis: CONNECT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: CONNECT_MS,
    allowExitOnIdle: true,
    fallback_application_name: "batonflow",
  });
}

export type Query = <Row>(text: string, ...values: unknown[]) => Promise<Row[]>;
