import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { messageOf, quoteAll } from "../../core/errors.js";
import { usageError } from "../exit.js";
import { starterFiles, starterTour } from "../project/starter.js";
import { print } from "../terminal/output.js";
import { safeLine, shellWord } from "../terminal/text.js";

const MAIN = fileURLToPath(new URL("../main.js", import.meta.url));
const SCHEMA = fileURLToPath(new URL("../../../flow.schema.json", import.meta.url));

/** A folder that is already a project has its own, and the flow works without ours. */
const DISPENSABLE = ["package.json", "README.md", ".gitignore", ".env.example"];

function isInstalledFor(folder: string): boolean {
  if (existsSync(join(folder, "node_modules/.bin/batonflow"))) return true;
  return dirname(folder) !== folder && isInstalledFor(dirname(folder));
}

/** How to reach this same command from `folder`, so that the project needs nothing installed. */
function programFor(folder: string): string {
  if (isInstalledFor(folder)) return "npx batonflow";
  // npm and npx put a command on the PATH only while they run it.
  const isOnPath = basename(process.argv[1] ?? "") === "batonflow" && !process.env.npm_command;
  return isOnPath ? "batonflow" : `node ${shellWord(MAIN)}`;
}

function init(given: string): void {
  const folder = resolve(given);
  const program = programFor(folder);
  const schema = relative(folder, SCHEMA).replaceAll("\\", "/");
  const files = Object.entries(starterFiles(program, schema));
  const present = files.map(([name]) => name).filter((name) => existsSync(join(folder, name)));
  const clashes = present.filter((name) => !DISPENSABLE.includes(name));
  if (clashes.length > 0) {
    const advice = "Nothing was written. Name a new folder, as in: batonflow init my-flow";
    throw usageError(`${folder} already has ${quoteAll(clashes)}. ${advice}`);
  }
  const written = files.filter(([name]) => !present.includes(name));
  try {
    mkdirSync(folder, { recursive: true });
    for (const [name, text] of written) writeFileSync(join(folder, name), text, { flag: "wx" });
  } catch (error) {
    throw usageError(`The project cannot be written to ${folder}: ${messageOf(error)}.`);
  }
  print(`Wrote ${written.map(([name]) => name).join(", ")} in ${safeLine(folder)}.`);
  if (present.length > 0) print(`Kept your ${present.join(", ")}.`);
  if (present.includes(".gitignore")) print("Make sure that it lists .env and .batonflow/.");
  const enter = folder === process.cwd() ? [] : [`cd ${shellWord(folder)}`];
  print(["\nTry it:", ...enter, ...starterTour(program)].join("\n  "));
}

export function define(command: Command): void {
  command.argument("[folder]", "where to write it; no file is ever replaced", ".").action(init);
}
