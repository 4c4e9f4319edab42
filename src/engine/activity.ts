import type { Execution } from "./execution.js";
import type { Attempt } from "./step/attempt.js";

function openAttempts({ root }: Execution): Attempt[] {
  const frames = root?.subtree() ?? [];
  return frames.flatMap(({ attempt, occupant }) =>
    attempt && attempt === occupant ? attempt : [],
  );
}

/** The attempts that are running code of their own, and not waiting for a child or its retry. */
export function attemptsAtWork(execution: Execution): Attempt[] {
  const open = openAttempts(execution);
  const waiting = new Set(open.map(({ parent }) => parent));
  for (const frame of execution.retrying.keys()) waiting.add(frame.attempt);
  return open.filter((attempt) => !waiting.has(attempt));
}

/** A running chain that has nothing to do until a retry delay ends. */
export interface Idleness {
  readonly until: number;
  /** Every step that waits for that retry can be cut off and entered again without harm. */
  readonly isReentrant: boolean;
}

export function idlenessOf(execution: Execution): Idleness | undefined {
  if (execution.retrying.size === 0 || attemptsAtWork(execution).length > 0) return undefined;
  let until = Infinity;
  for (const time of execution.retrying.values()) until = Math.min(until, time);
  return { until, isReentrant: openAttempts(execution).every(({ spec }) => spec.reentrant) };
}
