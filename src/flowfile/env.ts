import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { decodeText } from "./decode.js";

/** Adds the variables of `folder`'s `.env` to the environment. One that is already set wins. */
export function loadEnv(folder: string): void {
  const path = join(folder, ".env");
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return;
  const variables = parseEnv(decodeText(readFileSync(path), path));
  for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
}

/** Fills in `${NAME}` and `${NAME:-default}`. `$${` stands for a literal `${`. */
export function expandEnv(text: string): { expanded: string; missing: string[] } {
  const missing: string[] = [];
  const fill = (_: string, name?: string, spare?: string): string => {
    if (name === undefined) return "${";
    const value = (Object.hasOwn(process.env, name) && process.env[name]) || spare;
    if (value === undefined) missing.push(name);
    return value ?? "";
  };
  return { expanded: text.replace(/\$\$\{|\$\{(\w+)(?::-([^}]*))?\}/g, fill), missing };
}
