import { ignore } from "../core/promises.js";
import type { ChainEvent } from "../engine/events.js";
import type { Execution, Hearer } from "../engine/execution.js";

/**
 * Tells one handle's listeners each event once and in order, whether it comes from an execution in
 * this process or has to be read from the store.
 */
export class Feed {
  /** Resolves once the events that had to be read have been told. */
  caughtUp: Promise<void> = Promise.resolve();
  private reads = 0;
  /** Live events that must wait for older ones. */
  private readonly held: ChainEvent[] = [];

  constructor(
    private readonly hearer: Hearer,
    private readonly read: (after: number) => AsyncIterable<ChainEvent>,
    /** The last `seq` that was told or passed over. */
    private heard: number,
  ) {}

  /** Listens to `execution`. With `missed`, what it did before is told first. */
  follow(execution: Execution, missed: boolean): void {
    execution.listen(this.hear);
    const until = execution.journal?.told ?? 0;
    if (until <= this.heard) return;
    if (!missed) {
      if (this.reads === 0) this.heard = until;
      return;
    }
    this.reads++;
    // A store that cannot be read fails the call that is waiting, so the fault is not lost here.
    this.caughtUp = this.caughtUp.then(() => this.catchUp(until)).catch(ignore);
  }

  private readonly hear = (event: ChainEvent): void => {
    if (this.reads > 0) this.held.push(event);
    else this.tell(event);
  };

  private tell(event: ChainEvent): void {
    if (event.seq <= this.heard) return;
    this.heard = event.seq;
    this.hearer(event);
  }

  private async catchUp(until: number): Promise<void> {
    try {
      for await (const event of this.read(this.heard)) {
        if (event.seq > until) break;
        this.tell(event);
      }
    } finally {
      if (--this.reads === 0) for (const event of this.held.splice(0)) this.tell(event);
    }
  }
}
