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
  options: AttendOptions & { id?: string },
): Promise<void> {
  const payload = text === undefined ? undefined : guessValue(text);
  const opened = await openChain(id, options);
  await attend(opened, options, async () => {
    const isEarly = name !== undefined && !wakeUpsOf(opened.chain).includes(name);
    await opened.chain.wakeUp(name, payload, { id: options.id, wait: options.wait });
    const unless = options.id === undefined ? "" : ", unless it is a repeat";
    if (isEarly)
      note(`No step waits for ${safeJson(name)} yet, so it is kept until one does${unless}.`);
  });
}

export function define(command: Command): void {
  command
    .argument("<id>", "the chain")
    .argument("[name]", "the wake-up to send; with none, the current sleeps end")
    .argument("[payload]", "JSON or text")
    .option("--id <id>", "a later wake-up with the same id is dropped");
  storedChainOptions(command).action(wake);
}
