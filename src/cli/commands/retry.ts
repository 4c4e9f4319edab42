import type { Command } from "commander";
import type { Chain } from "../../chain/index.js";
import { ChainStatus } from "../../core/status.js";
import { type AttendOptions, attend, attendOptions } from "../chain/attend.js";
import { type BudgetOptions, budgetOf, budgetOptions } from "../chain/budget.js";
import {
  actOnMatches,
  FLOW_OPTION,
  type MatchOptions,
  matchOptions,
  refuseFilters,
} from "../chain/matches.js";
import { openChain } from "../chain/open.js";
import { guessValue } from "../chain/values.js";
import { Exit, usageError } from "../exit.js";

interface Options extends AttendOptions, BudgetOptions, MatchOptions {
  path?: string;
  output?: string;
}

async function retry(id: string | undefined, options: Options): Promise<void> {
  const { path, wait } = options;
  if ((path === undefined) !== (options.output === undefined)) {
    throw usageError("--path and --output go together: the step, and the result to record for it.");
  }
  const output = options.output === undefined ? undefined : guessValue(options.output);
  const perform = (chain: Chain) => chain.retry({ path, output, budget: budgetOf(options), wait });
  if (id === undefined) {
    const exitCodeOf = wait ? undefined : () => Exit.finished;
    return actOnMatches(options, { verb: "retry", from: [ChainStatus.ERROR], perform, exitCodeOf });
  }
  refuseFilters(options);
  const opened = await openChain(id, options);
  await attend(opened, options, () => perform(opened.chain));
}

export function define(command: Command): void {
  command
    .argument("[id]", "a chain in ERROR; without it, those that match the filters")
    .option("--path <path>", "a step to record a result for, in place of running it")
    .option("--output <value>", "that result, as JSON or text")
    .option(...FLOW_OPTION);
  attendOptions(matchOptions(budgetOptions(command))).action(retry);
}
