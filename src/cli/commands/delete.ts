import type { Command } from "commander";
import { withOwnCode } from "../chain/own-code.js";
import { jsonOption, storeOption } from "../options.js";
import { print, printJson } from "../terminal/output.js";
import { safeJson } from "../terminal/text.js";

async function erase(
  id: string,
  options: { store?: string; flow?: string; json?: boolean },
): Promise<void> {
  await withOwnCode(id, options, (runtime) => runtime.delete(id));
  if (options.json) printJson({ id, deleted: true });
  else print(`Chain ${safeJson(id)} is deleted.`);
}

export function define(command: Command): void {
  command
    .argument("<id>", "the chain; an unfinished one is cancelled first")
    .option("--flow <file>", "use this file, not the remembered one")
    .addOption(storeOption())
    .addOption(jsonOption())
    .action(erase);
}
