import { type Command, InvalidArgumentError } from "commander";
import { ChainStatus } from "../../core/status.js";
import { count, jsonOption, storeOption } from "../options.js";
import { withStore } from "../project/runtime.js";
import { note, print, printJson } from "../terminal/output.js";
import { formatTime, table } from "../terminal/text.js";

interface Options {
  store?: string;
  status?: ChainStatus[];
  flow?: string;
  limit?: number;
  after?: string;
  json?: boolean;
}

const STATUSES = Object.values(ChainStatus).filter((value) => typeof value === "number");

/** The start of a name is enough, so `pause` means both pauses. */
function statuses(text: string, earlier: ChainStatus[] = []): ChainStatus[] {
  const found = text.split(",").flatMap((word) => {
    const start = word.trim().toUpperCase().replace("PAUSED", "PAUSE");
    const matches = STATUSES.filter((status) => start && ChainStatus[status].startsWith(start));
    if (matches.length > 0) return matches;
    const names = STATUSES.map((status) => ChainStatus[status]);
    throw new InvalidArgumentError(`Choose from ${names.join(", ")}.`);
  });
  return [...earlier, ...found];
}

async function list({ store, json, ...query }: Options): Promise<void> {
  const chains = await withStore(store, (runtime) => runtime.list(query));
  const named = chains.map((chain) => ({ ...chain, status: ChainStatus[chain.status] }));
  if (json) return printJson(named);
  if (named.length === 0) return note("No chains.");
  const rows = named.map((each) => [each.id, each.flow, each.status, formatTime(each.updatedAt)]);
  print(table([["ID", "FLOW", "STATUS", "UPDATED"], ...rows]).join("\n"));
}

export function define(command: Command): void {
  command
    .option("--status <names>", "only these statuses, such as error or pause", statuses)
    .option("--flow <name>", "only chains of this flow")
    .option("--limit <n>", "at most this many", count)
    .option("--after <id>", "start after this chain")
    .addOption(storeOption())
    .addOption(jsonOption())
    .action(list);
}
