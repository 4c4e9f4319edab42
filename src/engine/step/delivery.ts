import type { Frame } from "../frame.js";
import { nextTurn } from "../turn.js";
import type { Attempt } from "./attempt.js";

/** Results that the step has had come first, as it had them. New ones follow as they arrived. */
function rankOf({ note }: Frame): number {
  return note?.delivered ?? 2 ** 32 + (note?.arrived ?? 2 ** 32);
}

/** A child that finished while the step waited for nothing else has no place in the order. */
function isOrdered({ ended, note }: Frame): boolean {
  return ended && (note?.delivered !== undefined || note?.wait !== undefined);
}

/**
 * Hands the results of concurrent calls to a step one turn apart, and in the same order at every
 * entry. Otherwise a `Promise.race` could go one way before a pause and the other way after it.
 */
export class Delivery {
  /** The next to hand over is last. */
  private readonly queue: { frame: Frame; release: () => void }[] = [];
  /** The recorded results that this entry has yet to be given. The first of them is last. */
  private readonly owed: Frame[];
  private readonly given = new Set<Frame>();
  private count = 0;

  constructor(private readonly attempt: Attempt) {
    const recorded = attempt.frame.children?.filter(isOrdered) ?? [];
    this.owed = recorded.sort((a, b) => rankOf(b) - rankOf(a));
    for (const { note } of recorded) this.count = Math.max(this.count, note?.delivered ?? 0);
  }

  /** Await this before giving the step the outcome of `frame`. `alone`: it has no other call open. */
  turnOf(frame: Frame, alone: boolean): Promise<void> | undefined {
    if (alone && !isOrdered(frame)) return undefined;
    if (alone && rankOf(frame) <= rankOf(this.firstOwed() ?? frame)) {
      this.number(frame);
      this.given.add(frame);
      return undefined;
    }
    return new Promise((release) => {
      const rank = rankOf(frame);
      const place = this.queue.findIndex((other) => rankOf(other.frame) <= rank);
      this.queue.splice(place === -1 ? this.queue.length : place, 0, { frame, release });
      if (this.queue.length === 1) this.handOver();
    });
  }

  private firstOwed(): Frame | undefined {
    while (this.given.has(this.owed.at(-1) as Frame)) this.owed.pop();
    return this.owed.at(-1);
  }

  private number(frame: Frame): void {
    const isNew = frame.ended && frame.note?.delivered === undefined;
    if (isNew && !this.attempt.closed) frame.mark({ delivered: ++this.count });
  }

  private async handOver(): Promise<void> {
    const { queue, attempt } = this;
    for (let next = queue.at(-1); next; next = queue.at(-1)) {
      await new Promise<void>((resolve) => nextTurn(resolve));
      if (queue.at(-1)?.frame.note?.delivered === undefined) {
        for (const { frame } of queue.toReversed()) this.number(frame);
        // The step may act on who won, so the order is stored before it is told.
        await attempt.execution.journal?.commit();
      }
      const { frame, release } = queue.pop() as typeof next;
      this.given.add(frame);
      release();
    }
  }
}
