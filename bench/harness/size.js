import { readFileSync } from "node:fs";
import { join } from "node:path";
import { installedBytes, newProject, pack } from "../../scripts/support/project.mjs";
import { CONTENDERS } from "../contenders.js";

const { dependencies } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url)));

/** Installs each contender in an empty project. Install scripts are off, which spares a compile. */
export function measureSize(contenders, { folder }) {
  const results = {};
  for (const contender of contenders) {
    const { installs } = CONTENDERS[contender];
    if (!installs) continue;
    const packages =
      installs === "checkout"
        ? [pack(folder)]
        : installs.map((name) => `${name}@${dependencies[name]}`);
    const project = newProject(join(folder, contender), [...packages, "--ignore-scripts"]);
    results[contender] = { bytes: installedBytes(project) };
  }
  return results;
}
