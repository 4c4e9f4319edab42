import type { Command } from "commander";
import { requestJson } from "../../server/chain-json.js";
import { labelOption } from "../chain/filters.js";
import { describeRequest } from "../chain/report.js";
import { count, jsonOption, storeOption } from "../options.js";
import { withStore } from "../project/runtime.js";
import { note, print, printJson } from "../terminal/output.js";
import { formatTime, safeJson, safeLine } from "../terminal/text.js";

interface Options {
  store?: string;
  flow?: string;
  label?: Record<string, string>;
  search?: string;
  limit?: number;
  after?: string;
  json?: boolean;
}

async function requests({ store, json, label: labels, ...query }: Options): Promise<void> {
  const open = await withStore(store, (runtime) => runtime.requests({ ...query, labels }));
  if (json) return printJson(open.map(requestJson));
  if (open.length === 0) return note("No open requests.");
  const blocks = open.map((request) => {
    const { chainId, path, createdAt } = request;
    const heading = `Chain ${safeJson(chainId)}, at ${safeLine(path)}, since ${formatTime(createdAt)}`;
    return [heading, ...describeRequest(request, { store })].join("\n");
  });
  print(blocks.join("\n\n"));
}

export function define(command: Command): void {
  command
    .option("--flow <name>", "only requests of this flow")
    .addOption(labelOption())
    .option("--search <text>", "only with this text in the question or the chain's id")
    .option("--limit <n>", "at most this many", count)
    .option("--after <id>", "start after this request")
    .addOption(storeOption())
    .addOption(jsonOption())
    .action(requests);
}
