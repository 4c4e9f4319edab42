import type { Command } from "commander";
import { type AttendOptions, attend } from "../chain/attend.js";
import { openChain, storedChainOptions } from "../chain/open.js";
import { guessValue } from "../chain/values.js";

async function wake(
  id: string,
  name: string | undefined,
  text: string | undefined,
  options: AttendOptions,
): Promise<void> {
  const payload = text === undefined ? undefined : guessValue(text);
  const opened = await openChain(id, options);
  await attend(opened, options, () => opened.chain.wakeUp(name, payload, { wait: options.wait }));
}

export function define(command: Command): void {
  command
    .argument("<id>", "the chain")
    .argument("[name]", "the wake-up to send; with none, the current sleeps end")
    .argument("[payload]", "JSON or text");
  storedChainOptions(command).action(wake);
}
