import { backoff } from "../../core/backoff.js";
import { type Duration, toMilliseconds } from "../../core/duration.js";
import type { Frame } from "../frame.js";
import { ABORTED } from "../outcome.js";

export interface RetryOptions {
  /** Counts the first try. Default 3. */
  attempts?: number;
  /**
   * The wait before the second try, which then doubles, with jitter. Default 100 ms. A function
   * gives the exact wait after the attempt that failed.
   */
  delay?: Duration | ((attempt: number, error: unknown) => Duration);
  /** Gets what the step threw. By default every error is retried. */
  // biome-ignore lint/suspicious/noExplicitAny: anything can be thrown, and callers read its fields
  when?: (error: any) => boolean;
}

/** Decides whether a failed attempt is followed by another, and how soon. */
export interface RetryPolicy {
  /** Told, before each attempt, of the `state` that `next` last gave in any process. */
  resume?(state: unknown): void;
  /** `state` is JSON, and is stored with the delay. */
  next(attempt: number, thrown: unknown): { delay: number; state?: unknown } | undefined;
}

const DEFAULT_DELAY_MS = 100;

export function policyOf(options: RetryOptions): RetryPolicy {
  const { attempts = 3, delay = DEFAULT_DELAY_MS } = options;
  return {
    next(attempt, thrown) {
      if (attempt >= attempts || (options.when && !options.when(thrown))) return undefined;
      if (typeof delay !== "function") return { delay: backoff(toMilliseconds(delay), attempt) };
      return { delay: toMilliseconds(delay(attempt, thrown), "retry.delay") };
    },
  };
}

/** Starts the step in `frame` again at `time`, unless it is aborted first. */
export function waitToRetry(frame: Frame, time: number): void {
  const { clock, retrying } = frame.execution;
  frame.interrupted = false;
  retrying.set(frame, time);
  const cancel = clock.at(time, () => {
    retrying.delete(frame);
    frame.start();
  });
  frame.occupant = {
    onAbort() {
      cancel();
      retrying.delete(frame);
      frame.settle(ABORTED);
    },
  };
}
