import { toMilliseconds } from "../core/duration.js";
import { checkSlips } from "../core/options.js";
import { waitAtMost } from "../core/promises.js";
import type { DrainOptions, Engine } from "./scheduler.js";

export function drainTime(options: DrainOptions = {}): number {
  checkSlips("close or stop", options, ["timeout"]);
  const { timeout = "30s" } = options;
  return toMilliseconds(timeout, "timeout");
}

/** Resolves once a worker's chains are at rest or handed back. `running` gives each with its promise. */
export async function drainWorker(
  engine: Engine,
  ms: number,
  running: () => [chainId: string, done: Promise<unknown>][],
): Promise<void> {
  const deadline = Date.now() + ms;
  // A chain that was still being loaded is only there to drain a moment later.
  for (let left = running(); left.length > 0; left = running()) {
    await engine.drain(
      left.map(([id]) => id),
      Math.max(deadline - Date.now(), 0),
    );
    await waitAtMost(10, Promise.allSettled(left.map(([, done]) => done)));
  }
}
