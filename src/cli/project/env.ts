import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";

/** Adds the variables in a folder's `.env` file. Those already set are kept. */
export function loadEnv(folder = "."): void {
  const file = join(folder, ".env");
  // A Python environment is a folder of the same name.
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return;
  const variables = parseEnv(readFileSync(file, "utf8").replace(/^\ufeff/, ""));
  for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
}
