import { once } from "node:events";
import { extname } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { ignore, waitAtMost } from "../core/promises.js";
import { type DrainOptions, drainTime, type Engine, type Worker } from "../runtime/index.js";
import { HEARTBEAT_MS, RunningActivities } from "./activity.js";
import { explain } from "./faults.js";
import type { Notifier } from "./notifier.js";
import type { Target } from "./options.js";
import { Sweep } from "./sweep.js";

const WORKFLOW_FILE = new URL(`workflow${extname(import.meta.url)}`, import.meta.url);
const SWEEP_MS = { idle: 1000, behind: 200 };
const LARGEST_SWEEP = 100;
const LONGEST_BACKOFF_MS = 5000;
/** Once its chains are handed back, a worker waits this long for Temporal to hear of it. */
const FAREWELL_MS = 5000;

async function loadSdk(): Promise<typeof import("@temporalio/worker")> {
  const sdk = await import("@temporalio/worker");
  try {
    // Left alone, the SDK would take over SIGINT and SIGTERM, and log every start and stop.
    sdk.Runtime.install({
      shutdownSignals: [],
      logger: new sdk.DefaultLogger("ERROR"),
      telemetryOptions: { logging: { filter: { core: "ERROR", other: "ERROR" }, forward: {} } },
    });
  } catch {
    // It is one for the process, and the application or an earlier worker has set it up.
  }
  return sdk;
}

/** Takes its chains from a Temporal task queue, and sweeps the store for any that are not in it. */
export class TemporalWorker implements Worker {
  private readonly activities: RunningActivities;
  private readonly stopped = new AbortController();
  private readonly loops: Promise<unknown>;

  constructor(
    private readonly engine: Engine,
    private readonly target: Target,
    notifier: Notifier,
    private readonly concurrency: number,
  ) {
    this.activities = new RunningActivities(engine);
    const sweep = new Sweep(engine, notifier);
    const unwatch = engine.watch((id) => sweep.forget(id));
    this.loops = Promise.all([
      this.persist(() => this.poll().catch((error) => Promise.reject(explain(target, error)))),
      this.persist(() => this.sweep(sweep)).then(unwatch),
    ]);
  }

  async stop(options?: DrainOptions): Promise<void> {
    const drained = this.activities.drain(drainTime(options));
    this.stopped.abort();
    await drained;
    await waitAtMost(FAREWELL_MS, this.loops);
  }

  private pause(ms: number): Promise<void> {
    return setTimeout(ms, undefined, { signal: this.stopped.signal }).catch(ignore);
  }

  /** Runs `work` again after each failure, until it returns or the worker stops. */
  private async persist(work: () => Promise<void>): Promise<void> {
    for (
      let pause = 500;
      !this.activities.stopping;
      pause = Math.min(pause * 2, LONGEST_BACKOFF_MS)
    ) {
      try {
        return await work();
      } catch (error) {
        if (!this.activities.stopping) this.engine.report(error);
      }
      await this.pause(pause);
    }
  }

  private async poll(): Promise<void> {
    const { namespace, taskQueue } = this.target;
    const sdk = await loadSdk();
    const connection = await sdk.NativeConnection.connect(this.target.connection);
    try {
      if (this.activities.stopping) return;
      const worker = await sdk.Worker.create({
        connection,
        namespace,
        taskQueue,
        workflowsPath: fileURLToPath(WORKFLOW_FILE),
        activities: await this.activities.activities(),
        maxConcurrentActivityTaskExecutions: Math.min(this.concurrency, 10_000),
        maxHeartbeatThrottleInterval: HEARTBEAT_MS,
        maxCachedWorkflows: 500,
        // How long a signal waits for the worker that last had its workflow, which may be dead.
        stickyQueueScheduleToStartTimeout: "2s",
      });
      const running = worker.run();
      const stop = this.activities.stopping || once(this.stopped.signal, "abort");
      await Promise.race([running, stop]);
      if (worker.getState() === "RUNNING") worker.shutdown();
      await running;
    } finally {
      await connection.close().catch(ignore);
    }
  }

  /** A busy worker sweeps little: with a backlog, most overdue chains are in the queue already. */
  private async sweep(sweep: Sweep): Promise<void> {
    while (!this.activities.stopping) {
      const free = Math.min(this.concurrency - this.activities.running.size, LARGEST_SWEEP);
      const more = await sweep.run(Math.max(free, 1));
      await this.pause(SWEEP_MS[more && free > 0 ? "behind" : "idle"]);
    }
  }
}
