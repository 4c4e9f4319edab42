import { toMilliseconds } from "../core/duration.js";
import { FlowError } from "../core/errors.js";
import { deferred, waitAtMost } from "../core/promises.js";
import { nextTurn } from "../engine/turn.js";
import { POLL_MS } from "./changes.js";
import type { DrainOptions, Engine, Worker } from "./scheduler.js";

/** How long a chain is passed over after this process could not drive it. */
const SET_ASIDE_MS = { fault: 1000, misfit: 60_000 };
const LONGEST_BACKOFF_MS = 2000;

export function drainTime({ timeout = "30s" }: DrainOptions = {}): number {
  return toMilliseconds(timeout, "timeout");
}

/** Polls the store for chains that are due, and drives up to `concurrency` of them at once. */
export class PollingWorker implements Worker {
  private readonly running = new Map<string, Promise<void>>();
  private readonly setAside = new Map<string, number>();
  private nudged = deferred();
  private stopping = false;
  private readonly polling: Promise<void>;

  constructor(
    private readonly engine: Engine,
    private readonly concurrency: number,
    /** Lets the runtime know of it for as long as it polls. Returns a way to leave. */
    enlist: (worker: PollingWorker) => () => void,
  ) {
    this.polling = this.poll().finally(enlist(this));
  }

  /** Has it look for work now. A chain that it set aside gets another try, as for a cancel. */
  readonly nudge = (chainId?: string): void => {
    if (chainId !== undefined) this.setAside.delete(chainId);
    this.nudged.resolve();
  };

  /** When it will next take a chain, if that is by `until`. A test clock asks this. */
  async nextDue(until: number): Promise<number | undefined> {
    const { engine } = this;
    if (this.stopping || this.running.size >= this.concurrency) return undefined;
    const [id] = await this.due(until, 1);
    const head = id === undefined ? undefined : await engine.store.head(id);
    const time = head && (head.lease === "none" ? head.wakeAt : engine.now());
    if (time !== undefined && time <= engine.now()) this.nudge();
    return time;
  }

  async stop(options?: DrainOptions): Promise<void> {
    const ms = drainTime(options);
    this.stopping = true;
    this.nudge();
    await this.polling;
    // A chain that was still being loaded is only there to drain a moment later.
    const deadline = Date.now() + ms;
    while (this.running.size > 0) {
      await this.engine.drain(this.running.keys(), Math.max(deadline - Date.now(), 0));
      await waitAtMost(10, Promise.all(this.running.values()));
    }
  }

  private async poll(): Promise<void> {
    let pause = POLL_MS;
    while (!this.stopping) {
      this.nudged = deferred();
      try {
        await this.takeDue();
        pause = POLL_MS;
      } catch (error) {
        this.engine.report(error);
        pause = Math.min(pause * 2, LONGEST_BACKOFF_MS);
      }
      await waitAtMost(pause, this.nudged.promise);
    }
  }

  private async takeDue(): Promise<void> {
    const limit = Math.min(this.concurrency - this.running.size, 1000);
    const due = limit > 0 ? await this.due(this.engine.now(), limit) : [];
    for (const id of this.stopping ? [] : due) this.running.set(id, this.drive(id));
  }

  private due(now: number, limit: number): Promise<string[]> {
    const { engine, running, setAside } = this;
    for (const [id, until] of setAside) if (until <= Date.now()) setAside.delete(id);
    const except = [...running.keys(), ...setAside.keys()];
    return engine.store.due({ now, flows: engine.flows, except, limit });
  }

  private async drive(id: string): Promise<void> {
    try {
      await this.engine.drive(id);
    } catch (error) {
      const isFault = !(error instanceof FlowError) || error.code === "STORE_FAILED";
      this.setAside.set(id, Date.now() + SET_ASIDE_MS[isFault ? "fault" : "misfit"]);
      this.engine.report(error);
    }
    this.running.delete(id);
    // On a later turn, so that a store that answers at once cannot keep the event loop from turning.
    nextTurn(this.nudge);
  }
}
