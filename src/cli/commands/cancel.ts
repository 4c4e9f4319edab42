import type { Command } from "commander";
import { FlowError } from "../../core/errors.js";
import { ChainStatus } from "../../core/status.js";
import { chainJson } from "../../server/chain-json.js";
import { jsonOption, storeOption } from "../options.js";
import { withStore } from "../project/runtime.js";
import { print, printJson } from "../terminal/output.js";
import { safeJson } from "../terminal/text.js";

interface Options {
  store?: string;
  json?: boolean;
}

function cancel(id: string, reason: string | undefined, options: Options): Promise<void> {
  return withStore(options.store, async (runtime) => {
    const chain = await runtime.open(id);
    if ((await chain.cancel(reason)) === ChainStatus.FINISHED_NORMAL) {
      const message = `Chain ${JSON.stringify(id)} has finished, so it was not cancelled.`;
      throw new FlowError("INVALID_STATE", message);
    }
    if (options.json) printJson(chainJson(chain));
    else print(`Chain ${safeJson(id)} is cancelled.`);
  });
}

export function define(command: Command): void {
  command
    .argument("<id>", "the chain")
    .argument("[reason]", "kept with the chain")
    .addOption(storeOption())
    .addOption(jsonOption())
    .action(cancel);
}
