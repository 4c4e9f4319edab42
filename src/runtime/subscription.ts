import type { ChainEvent } from "../core/events.js";
import { ignore } from "../core/promises.js";
import type { Subscriber } from "../engine/index.js";
import type { Journal } from "../journal/index.js";

/**
 * Tells one handle's listeners each event once and in order, whether it comes from an execution in
 * this process or has to be read from the store.
 */
export class Subscription {
  /** Resolves once the events that had to be read have been told. */
  caughtUp: Promise<void> = Promise.resolve();
  private reads = 0;
  /** Live events that must wait for older ones. */
  private readonly held: ChainEvent[] = [];

  constructor(
    private readonly subscriber: Subscriber,
    private readonly read: (after: number) => AsyncIterable<ChainEvent>,
    /** The last `seq` that was told or passed over. */
    private heard: number,
  ) {}

  /** Listens to a state of the chain. With `missed`, what happened before it is told first. */
  follow(journal: Journal, missed: boolean): void {
    journal.execution.events.subscribe(this.hear);
    const until = journal.toldUpTo;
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
    this.subscriber(event);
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
