import type { Clock } from "../core/clock.js";
import { ignore } from "../core/promises.js";

const MINUTE_MS = 60_000;

/** Lets calls start in the order they came, within a number at once and a number a minute. */
export class Limiter {
  private running = 0;
  /** When the calls of the last minute started, oldest first. */
  private readonly starts: number[] = [];
  private readonly waiting = new Set<() => void>();
  private stopTimer = ignore;

  constructor(
    private readonly concurrency: number,
    private readonly callsPerMinute: number,
  ) {}

  /** Resolves to the function that gives the place back. */
  admit(signal: AbortSignal, clock: Clock): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const leave = (): void => {
        this.waiting.delete(enter);
        reject(signal.reason);
        this.advance(clock);
      };
      const enter = (): void => {
        signal.removeEventListener("abort", leave);
        resolve(() => {
          this.running--;
          this.advance(clock);
        });
      };
      signal.addEventListener("abort", leave);
      this.waiting.add(enter);
      this.advance(clock);
    });
  }

  private advance(clock: Clock): void {
    this.stopTimer();
    this.stopTimer = ignore;
    const now = clock.now();
    while ((this.starts[0] ?? now) <= now - MINUTE_MS) this.starts.shift();
    for (const enter of this.waiting) {
      if (this.running >= this.concurrency) return;
      if (this.starts.length >= this.callsPerMinute) {
        this.stopTimer = clock.at((this.starts[0] as number) + MINUTE_MS, () =>
          this.advance(clock),
        );
        return;
      }
      this.waiting.delete(enter);
      this.running++;
      if (this.callsPerMinute !== Infinity) this.starts.push(now);
      enter();
    }
  }
}
