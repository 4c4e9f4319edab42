/** What model calls consumed. A figure is `undefined`, not zero, when a call did not report it. */
export interface Usage {
  calls: number;
  inputTokens: number | undefined;
  outputTokens: number | undefined;
  totalTokens: number | undefined;
  /** In the currency of the prices given. */
  cost: number | undefined;
}

/** Stops a chain in `ERROR` before a model call once it has used this much. */
export interface Budget {
  tokens?: number;
  cost?: number;
}

export const NO_USAGE: Usage = Object.freeze({
  calls: 0,
  inputTokens: 0,
  outputTokens: 0,
  totalTokens: 0,
  cost: 0,
});

function add(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || b === undefined ? undefined : a + b;
}

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    calls: a.calls + b.calls,
    inputTokens: add(a.inputTokens, b.inputTokens),
    outputTokens: add(a.outputTokens, b.outputTokens),
    totalTokens: add(a.totalTokens, b.totalTokens),
    cost: add(a.cost, b.cost),
  };
}
