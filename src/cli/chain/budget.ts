import { type Command, InvalidArgumentError } from "commander";
import type { Budget } from "../../core/usage.js";
import { count } from "../options.js";

export interface BudgetOptions {
  budgetTokens?: number;
  budgetCost?: number;
}

function amount(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("It must be a number above 0, such as 0.50.");
}

export function budgetOptions(command: Command): Command {
  return command
    .option("--budget-tokens <n>", "call no model once the chain has used this many", count)
    .option("--budget-cost <amount>", "the same, for the cost of models with a price", amount);
}

export function budgetOf({
  budgetTokens: tokens,
  budgetCost: cost,
}: BudgetOptions): Budget | undefined {
  return tokens === undefined && cost === undefined ? undefined : { tokens, cost };
}
