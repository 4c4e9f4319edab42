import type { Scheduler } from "../runtime/index.js";
import { checkInstalled } from "./faults.js";
import { Notifier } from "./notifier.js";
import { type TemporalOptions, targetOf } from "./options.js";
import { TemporalWorker } from "./worker.js";

export type { TemporalOptions, TemporalTls } from "./options.js";

/**
 * A Runtime's `scheduler` that has Temporal decide where and when chains run. They then run only
 * under `runtime.work()`, in any process with the same store and task queue. Temporal is told chain
 * ids and times; inputs, outputs and answers stay in the store.
 */
export function temporal(options: TemporalOptions = {}): Scheduler {
  const target = targetOf(options);
  checkInstalled("client");
  const notifier = new Notifier(target);
  return {
    notify: (chainId, cause) => notifier.notify(chainId, cause),
    work(engine, { concurrency = 32 }) {
      checkInstalled("worker", "workflow", "activity");
      return new TemporalWorker(engine, target, notifier, concurrency);
    },
    close: () => notifier.close(),
  };
}
