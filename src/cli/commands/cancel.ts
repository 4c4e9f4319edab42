import type { Command } from "commander";
import type { Chain } from "../../chain/index.js";
import { FlowError } from "../../core/errors.js";
import { ChainStatus, isFinal } from "../../core/status.js";
import { chainJson } from "../../server/chain-json.js";
import { STATUSES } from "../chain/filters.js";
import {
  actOnMatches,
  FLOW_OPTION,
  type MatchOptions,
  matchOptions,
  refuseFilters,
} from "../chain/matches.js";
import { withOwnCode } from "../chain/own-code.js";
import { Exit, exitCodeOf } from "../exit.js";
import { jsonOption, storeOption } from "../options.js";
import { print, printJson } from "../terminal/output.js";
import { safeJson } from "../terminal/text.js";

interface Options extends MatchOptions {
  reason?: string;
}

/** A cancel has done its job once the chain is final. Until then it has undos to run. */
function exitCodeAfter(status: ChainStatus): number {
  return isFinal(status) ? Exit.finished : exitCodeOf(status);
}

async function cancel(
  id: string | undefined,
  reason: string | undefined,
  options: Options,
): Promise<void> {
  const perform = async (chain: Chain): Promise<void> => {
    if ((await chain.cancel(reason ?? options.reason)) !== ChainStatus.FINISHED_NORMAL) return;
    const message = `Chain ${JSON.stringify(chain.id)} has finished, so it was not cancelled.`;
    throw new FlowError("INVALID_STATE", message);
  };
  if (id === undefined) {
    const from = STATUSES.filter((status) => !isFinal(status));
    return actOnMatches(options, { verb: "cancel", from, perform, exitCodeOf: exitCodeAfter });
  }
  refuseFilters(options);
  await withOwnCode(id, options, async (runtime) => {
    const chain = await runtime.open(id);
    await perform(chain);
    const { status } = chain;
    const rest = isFinal(status)
      ? ""
      : `, and is in ${ChainStatus[status]} with undos still to run`;
    if (options.json) printJson(chainJson(chain));
    else print(`Chain ${safeJson(id)} is cancelled${rest}.`);
    process.exitCode = exitCodeAfter(status);
  });
}

export function define(command: Command): void {
  command
    .argument("[id]", "the chain; without it, the unfinished chains that match the filters")
    .argument("[reason]", "kept with the chain")
    .option("--reason <text>", "the reason, where there is no id for it to follow")
    .option(...FLOW_OPTION);
  matchOptions(command).addOption(storeOption()).addOption(jsonOption()).action(cancel);
}
