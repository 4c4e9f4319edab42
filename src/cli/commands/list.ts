import type { Command } from "commander";
import { ChainStatus } from "../../core/status.js";
import { type FilterOptions, filterOptions, filtersOf } from "../chain/filters.js";
import { jsonOption, storeOption } from "../options.js";
import { withStore } from "../project/runtime.js";
import { note, print, printJson } from "../terminal/output.js";
import { formatTime, table } from "../terminal/text.js";

interface Options extends FilterOptions {
  store?: string;
  json?: boolean;
}

async function list({ store, json, ...filters }: Options): Promise<void> {
  const chains = await withStore(store, (runtime) => runtime.list(filtersOf(filters)));
  const named = chains.map((chain) => ({ ...chain, status: ChainStatus[chain.status] }));
  if (json) return printJson(named);
  if (named.length === 0) return note("No chains.");
  const rows = named.map((each) => [each.id, each.flow, each.status, formatTime(each.updatedAt)]);
  print(table([["ID", "FLOW", "STATUS", "UPDATED"], ...rows]).join("\n"));
}

export function define(command: Command): void {
  filterOptions(command.option("--flow <name>", "only chains of this flow"))
    .addOption(storeOption())
    .addOption(jsonOption())
    .action(list);
}
