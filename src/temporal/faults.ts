import { createRequire } from "node:module";
import { FlowError, messageOf } from "../core/errors.js";
import type { Target } from "./options.js";

const INSTALL =
  "npm install @temporalio/client @temporalio/worker @temporalio/workflow @temporalio/activity";

/** Fails now, with advice, rather than when the packages are first loaded. */
export function checkInstalled(...names: string[]): void {
  for (const name of names) {
    try {
      createRequire(import.meta.url).resolve(`@temporalio/${name}`);
    } catch (cause) {
      const message = `Running on Temporal needs @temporalio/${name}. Run: ${INSTALL}`;
      throw new FlowError("MISSING_DEPENDENCY", message, { cause });
    }
  }
}

export function explain({ connection, namespace }: Target, cause: unknown): FlowError {
  // The SDK wraps what the server said in "Failed to signalWithStart Workflow".
  const said = messageOf((cause as Error | undefined)?.cause ?? cause).replace(/[.\s]+$/, "");
  const message =
    `Temporal at ${connection.address} (namespace "${namespace}") failed: ${said}. ` +
    "Check its address, namespace and credentials. Chains are safe in the store, and go on once a worker reaches it.";
  return new FlowError("SCHEDULER_FAILED", message, { cause });
}
