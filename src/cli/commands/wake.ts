import type { Command } from "commander";
import { type AttendOptions, attend } from "../chain/attend.js";
import { openChain, storedChainOptions } from "../chain/open.js";
import { wakeUpsOf } from "../chain/report.js";
import { guessValue } from "../chain/values.js";
import { note } from "../terminal/output.js";
import { safeJson } from "../terminal/text.js";

async function wake(
  id: string,
  name: string | undefined,
  text: string | undefined,
  options: AttendOptions,
): Promise<void> {
  const payload = text === undefined ? undefined : guessValue(text);
  const opened = await openChain(id, options);
  await attend(opened, options, async () => {
    const isEarly = name !== undefined && !wakeUpsOf(opened.chain).includes(name);
    await opened.chain.wakeUp(name, payload, { wait: options.wait });
    if (isEarly) note(`No step waits for ${safeJson(name)} yet, so it is kept until one does.`);
  });
}

export function define(command: Command): void {
  command
    .argument("<id>", "the chain")
    .argument("[name]", "the wake-up to send; with none, the current sleeps end")
    .argument("[payload]", "JSON or text");
  storedChainOptions(command).action(wake);
}
