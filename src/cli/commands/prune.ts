import type { Command } from "commander";
import { duration, jsonOption, storeOption } from "../options.js";
import { withStore } from "../project/runtime.js";
import { print, printJson } from "../terminal/output.js";
import { plural } from "../terminal/text.js";

async function prune(options: {
  olderThan: number;
  store?: string;
  json?: boolean;
}): Promise<void> {
  const { olderThan } = options;
  const deleted = await withStore(options.store, (runtime) => runtime.prune({ olderThan }));
  if (options.json) printJson({ deleted });
  else print(`Deleted ${plural(deleted, "chain")}.`);
}

export function define(command: Command): void {
  command
    .requiredOption("--older-than <duration>", "how long ago they ended, such as 30d", duration)
    .addOption(storeOption())
    .addOption(jsonOption())
    .action(prune);
}
