import { readdirSync } from "node:fs";
import { join, sep } from "node:path";
import { fileURLToPath } from "node:url";

export const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));

/** The files below a folder of the checkout whose names match, as paths from the checkout. */
export function filesIn(folder: string, pattern: RegExp): string[] {
  return readdirSync(join(CHECKOUT, folder), { recursive: true, encoding: "utf8" })
    .map((path) => `${folder}/${path.replaceAll(sep, "/")}`)
    .filter((path) => pattern.test(path) && !path.includes("node_modules"))
    .sort();
}
