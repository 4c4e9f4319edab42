import type { Frame } from "../frame.js";
import { nextTurn } from "../turn.js";
import type { Attempt } from "./attempt.js";

/** Results that the step has had come first, as it had them. New ones follow as they arrived. */
function rankOf({ note }: Frame): number {
  return note?.delivered ?? 2 ** 32 + (note?.arrived ?? 2 ** 32);
}

/**
 * Hands the results of concurrent calls to a step one turn apart, and in the same order at every
 * entry. Otherwise a `Promise.race` could go one way before a pause and the other way after it.
 */
export class Delivery {
  /** The next to hand over is last. */
  private readonly queue: { frame: Frame; rank: number; release: () => void }[] = [];
  private count = 0;

  constructor(private readonly attempt: Attempt) {
    for (const { note } of attempt.frame.children ?? []) {
      this.count = Math.max(this.count, note?.delivered ?? 0);
    }
  }

  turnOf(frame: Frame): Promise<void> {
    return new Promise((release) => {
      const rank = rankOf(frame);
      const place = this.queue.findIndex((other) => other.rank <= rank);
      this.queue.splice(place === -1 ? this.queue.length : place, 0, { frame, rank, release });
      if (this.queue.length === 1) nextTurn(() => this.releaseNext());
    });
  }

  private releaseNext(): void {
    const next = this.queue.pop();
    if (!next) return;
    const { frame, release } = next;
    const isNew = frame.ended && frame.note?.delivered === undefined;
    if (isNew && !this.attempt.closed) frame.mark({ delivered: ++this.count });
    release();
    if (this.queue.length > 0) nextTurn(() => this.releaseNext());
  }
}
