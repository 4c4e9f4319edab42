import { resolve } from "node:path";
import { type Duration, toMilliseconds } from "../../core/duration.js";
import { FlowError } from "../../core/errors.js";
import { checkName, checkOptions } from "../../core/options.js";
import type { Store } from "../../journal/index.js";
import { Connection } from "./connection.js";
import { SqliteStore } from "./store.js";

export interface SqliteOptions {
  /**
   * With `"normal"`, the default, everything survives a killed process, and accepted answers and
   * `atMostOnce` marks also survive a power cut. With `"full"`, every step does.
   */
  sync?: "normal" | "full";
  /** How long to wait for another process's lock before failing. Default 5 s. */
  busyTimeout?: Duration;
}

/** Keeps chains in one file, which is created on first use. Processes on one machine can share it. */
export function sqlite(path: string, options: SqliteOptions = {}): Store {
  checkName("The path given to sqlite", path, "INVALID_ARGUMENT");
  checkOptions("sqlite", options, ["sync", "busyTimeout"], "INVALID_ARGUMENT");
  const { sync = "normal", busyTimeout = "5s" } = options;
  if (sync !== "normal" && sync !== "full") {
    throw new FlowError("INVALID_ARGUMENT", `sync must be "normal" or "full", not "${sync}".`);
  }
  const settings = {
    fullSync: sync === "full",
    busyMs: toMilliseconds(busyTimeout, "busyTimeout"),
  };
  return new SqliteStore(new Connection(path === ":memory:" ? path : resolve(path), settings));
}
