import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { parse } from "dotenv";
import { decodeText } from "./decode.js";
import { isFile } from "./is-file.js";

const warned = new Set<string>();

/** The number of the first line that is no variable, no part of one's value, and no comment. */
function strayLine(text: string, variables: Record<string, string>): number | undefined {
  const values = Object.values(variables).filter((value) => value.includes("\n"));
  const inValues = values.flatMap((value) =>
    value
      .split("\n")
      .slice(1)
      .map((line) => line.trim()),
  );
  const isStray = (line: string): boolean =>
    /^[^#"'`]/.test(line) &&
    Object.keys(parse(`${line} `)).length === 0 &&
    !inValues.some((part) => part !== "" && line.startsWith(part));
  return text.split(/\r\n?|\n/).findIndex((line) => isStray(line.trim())) + 1 || undefined;
}

/** Adds the variables of `folder`'s `.env` to the environment. One that is already set wins. */
export function loadEnv(folder: string): void {
  const path = resolve(folder, ".env");
  if (!isFile(path)) return;
  const text = decodeText(readFileSync(path), path);
  const variables = parse(text);
  for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
  const line = strayLine(text, variables);
  if (line === undefined || warned.has(path)) return;
  warned.add(path);
  // The line itself is left out, since it may hold a secret.
  console.warn(`${path}:${line}: This line is not NAME=value, so it sets nothing.`);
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
