import type { Command } from "commander";
import { type AttendOptions, attend } from "../chain/attend.js";
import { type BudgetOptions, budgetOf, budgetOptions } from "../chain/budget.js";
import { openChain, storedChainOptions } from "../chain/open.js";
import { guessValue } from "../chain/values.js";
import { usageError } from "../exit.js";

interface Options extends AttendOptions, BudgetOptions {
  path?: string;
  output?: string;
}

async function retry(id: string, options: Options): Promise<void> {
  const { path, wait } = options;
  if ((path === undefined) !== (options.output === undefined)) {
    throw usageError("--path and --output go together: the step, and the result to record for it.");
  }
  const output = options.output === undefined ? undefined : guessValue(options.output);
  const opened = await openChain(id, options);
  await attend(opened, options, () =>
    opened.chain.retry({ path, output, budget: budgetOf(options), wait }),
  );
}

export function define(command: Command): void {
  command
    .argument("<id>", "a chain in ERROR")
    .option("--path <path>", "a step to record a result for, in place of running it")
    .option("--output <value>", "that result, as JSON or text");
  storedChainOptions(budgetOptions(command)).action(retry);
}
