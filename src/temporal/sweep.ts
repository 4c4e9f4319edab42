import type { Engine } from "../runtime/scheduler.js";
import type { Notifier } from "./notifier.js";

/** How long a chain is left to the signal that should be on its way. */
const GRACE_MS = 2000;
/** A chain that is still due after a sweep is most likely waiting in Temporal's queue. */
const AGAIN_MS = 15_000;

/**
 * Signals the chains that are overdue in the store. That covers every signal that was never sent: a
 * crash after an answer was stored, an outage of Temporal, a client without a scheduler, a copy.
 */
export class Sweep {
  private readonly signalled = new Map<string, number>();

  constructor(
    private readonly engine: Engine,
    private readonly notifier: Notifier,
  ) {}

  /** Returns whether there may be more. */
  async run(limit: number): Promise<boolean> {
    const { engine, signalled } = this;
    for (const [id, at] of signalled) if (at + AGAIN_MS <= Date.now()) signalled.delete(id);
    const due = await engine.store.due({
      now: engine.now() - GRACE_MS,
      flows: engine.flows,
      except: [...signalled.keys()],
      limit,
    });
    await Promise.all(
      due.map(async (id) => {
        await this.notifier.notify(id, "overdue");
        signalled.set(id, Date.now());
      }),
    );
    return due.length === limit;
  }
}
