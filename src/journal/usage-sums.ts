import type { Execution } from "../engine/index.js";
import type { UsageSums } from "./store.js";

/** The length of a `StatsGroup`'s day. */
export const DAY_MS = 86_400_000;

export function noSums(): UsageSums {
  return {
    calls: 0,
    inputTokens: 0,
    outputTokens: 0,
    totalTokens: 0,
    cost: 0,
    uncounted: 0,
    unpriced: 0,
  };
}

export function addSums(total: UsageSums, more: UsageSums): void {
  for (const field of Object.keys(total) as (keyof UsageSums)[]) total[field] += more[field];
}

export function sumsOf({ facts }: Execution): UsageSums {
  const { tokens: totalTokens, inputTokens, outputTokens, cost, uncounted, unpriced } = facts.spent;
  const { calls } = facts.usage;
  return { calls, inputTokens, outputTokens, totalTokens, cost, uncounted, unpriced };
}
