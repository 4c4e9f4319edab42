import { backoff } from "../core/backoff.js";
import { type Duration, toMilliseconds } from "../core/duration.js";
import type { RetryPolicy } from "../engine/index.js";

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
