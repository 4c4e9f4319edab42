import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Chain, memoryStore, Runtime } from "batonflow";
import { postgres } from "batonflow/postgres";
import { sqlite } from "batonflow/sqlite";
import { onTestFinished } from "vitest";
import { freshSchema, ifPostgres } from "./postgres.js";

/** A folder that is removed when the test ends. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "batonflow-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A runtime that is closed when the test ends. */
export function runtimeFor(options) {
  const runtime = new Runtime(options);
  onTestFinished(() => runtime.close({ timeout: 0 }));
  return runtime;
}

/** Holds a step until the test opens it. `reached` resolves once a step is waiting at it. */
export function gate() {
  let open: (value?: unknown) => void = () => {};
  let arrive: (value?: unknown) => void = () => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  const reached = new Promise((resolve) => {
    arrive = resolve;
  });
  const wait = () => {
    arrive();
    return opened;
  };
  return { open, reached, wait };
}

export function aborted(signal: AbortSignal) {
  return new Promise((_, reject) => {
    if (signal.aborted) reject(signal.reason);
    signal.addEventListener("abort", () => reject(signal.reason));
  });
}

export async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** For `describe.each`. `connect` makes an empty store, and gives a way for each runtime to reach it. */
export const STORES = [
  {
    name: "the memory store",
    connect() {
      const store = memoryStore();
      return () => store;
    },
  },
  {
    name: "SQLite",
    connect() {
      const file = join(scratch(), "chains.db");
      return () => sqlite(file);
    },
  },
  ...ifPostgres({
    name: "PostgreSQL",
    connect() {
      const { url } = freshSchema();
      return () => postgres(url, { poolSize: 2 });
    },
  }),
];

/**
 * The places a chain can live, for `describe.each`. `reopen` gives the chain as another runtime
 * would see it, sharing nothing but the store.
 */
export const HOMES = [
  {
    name: "in memory",
    make(flow, options = {}) {
      const chain = new Chain(flow, options);
      return { chain, reopen: async () => chain };
    },
  },
  ...STORES.map(({ name, connect }) => ({
    name: `on ${name}`,
    make(flow, options = {}) {
      const store = connect();
      const runtime = () => runtimeFor({ flows: { flow }, store: store() });
      const chain = runtime().chain("flow", options);
      return { chain, reopen: () => runtime().open(chain.id, options) };
    },
  })),
];
