import { FlowError } from "../../core/errors.js";
import type { Budget } from "../../core/usage.js";
import { addUsage, NO_USAGE, type Usage } from "../../core/usage.js";
import type { Attempt } from "./attempt.js";

/** Counts one model call towards its step, the steps above it, and the chain. */
export function spend(attempt: Attempt, model: string, usage: Usage): void {
  if (attempt.closed) return;
  const { execution } = attempt;
  for (let step: Attempt | undefined = attempt; step; step = step.parent) {
    step.frame.mark({ usage: addUsage(step.frame.note?.usage ?? NO_USAGE, usage) });
  }
  execution.setFact("usage", addUsage(execution.usage, usage));
  // One call without figures makes the totals unknown, but must not switch the budget off.
  const { tokens, cost } = spent(attempt);
  execution.setFact("spent", {
    tokens: tokens + (usage.totalTokens ?? 0),
    cost: cost + (usage.cost ?? 0),
  });
  execution.publish("model.usage", attempt.frame.path, { model, usage });
}

function spent({ execution }: Attempt): Required<Budget> {
  return (execution.facts.get("spent") as Required<Budget> | undefined) ?? { tokens: 0, cost: 0 };
}

/** Call before each model call. */
export function checkBudget(attempt: Attempt): void {
  const used = spent(attempt);
  for (const measure of ["tokens", "cost"] as const) {
    const allowed = attempt.execution.budget?.[measure];
    if (allowed === undefined || used[measure] < allowed) continue;
    throw new FlowError(
      "BUDGET_EXCEEDED",
      `The chain has used ${used[measure]} of its ${measure} budget of ${allowed}. ` +
        `Raise it with retry({ budget: { ${measure}: ... } }).`,
    );
  }
}
