#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { Exit, exitWhenFlushed, reportError } from "./exit.js";
import { loadEnv } from "./project/env.js";
import { safeText } from "./terminal/text.js";

type Loader = () => Promise<{ define(command: Command): void }>;

/** Only the command that was asked for is loaded. */
const COMMANDS: [name: string, summary: string, load: Loader][] = [
  ["list", "List chains", () => import("./commands/list.js")],
];

async function main(args: string[]): Promise<void> {
  const { version, description } = createRequire(import.meta.url)("../../package.json");
  const program = new Command("batonflow")
    .description(description)
    .version(version)
    .enablePositionalOptions()
    .configureOutput({ outputError: (text, write) => write(safeText(text)) })
    .exitOverride();
  const wanted = args[0] === "help" ? args[1] : args[0];
  for (const [name, summary, load] of COMMANDS) {
    const command = program.command(name).description(summary);
    if (name === wanted) (await load()).define(command);
  }
  loadEnv();
  await program.parseAsync(args, { from: "user" });
}

// A reader that has left, as `head` does, must not cut a chain off in the middle of a step.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") process.exitCode ||= Exit.failed;
  });
}

try {
  await main(process.argv.slice(2));
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode && Exit.usage;
  else process.exitCode = reportError(error);
}
await exitWhenFlushed();
