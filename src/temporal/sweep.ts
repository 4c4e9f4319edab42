import type { Engine } from "../runtime/index.js";
import type { Notifier } from "./notifier.js";

/** How long a chain is left to the signal that should be on its way. */
const GRACE_MS = 2000;
/** A chain that is unchanged after a sweep is most likely waiting in Temporal's queue. */
const AGAIN_MS = 15_000;

/**
 * Signals the chains that are overdue in the store. That covers every signal that was never sent: a
 * crash after an answer was stored, an outage of Temporal, a client without a scheduler, a copy.
 */
export class Sweep {
  private readonly swept = new Map<string, number>();

  constructor(
    private readonly engine: Engine,
    private readonly notifier: Notifier,
  ) {}

  /** The chain has changed, so if it is overdue again it is for another reason. */
  forget(chainId: string): void {
    this.swept.delete(chainId);
  }

  /** Returns whether there may be more. */
  async run(limit: number): Promise<boolean> {
    const { engine, swept } = this;
    for (const [id, at] of swept) if (at + AGAIN_MS <= Date.now()) swept.delete(id);
    const due = await engine.store.due({
      now: engine.now() - GRACE_MS,
      flows: engine.flows,
      except: [...swept.keys()],
      limit,
    });
    await Promise.all(due.map((id) => this.signal(id)));
    return due.length === limit;
  }

  /** Asking is only a read. Signalling every chain in a backlog would add to that backlog. */
  private async signal(chainId: string): Promise<void> {
    const { notifier } = this;
    this.swept.set(chainId, Date.now());
    try {
      if (!(await notifier.isQueued(chainId))) await notifier.notify(chainId, "overdue");
    } catch (error) {
      this.forget(chainId);
      throw error;
    }
  }
}
