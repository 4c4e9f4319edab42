// Throw-away projects outside the checkout, for seeing the package as a user gets it.
import { execFileSync } from "node:child_process";
import { lstatSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));

/** Returns what the program printed. If it fails, the error holds both of its outputs. */
export function run(cwd, program, ...args) {
  try {
    return execFileSync(program, args, { cwd, encoding: "utf8", stdio: "pipe" });
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout ?? ""}`);
  }
}

/** Packs the checkout, as it was last built, into `folder` and returns the archive's path. */
export function pack(folder) {
  const args = ["pack", "--ignore-scripts", "--json", "--pack-destination", folder];
  return join(folder, JSON.parse(run(CHECKOUT, "npm", ...args))[0].filename);
}

/** Makes a project as `npm init` does, without `"type": "module"`, and installs into it. */
export function newProject(folder, installArguments) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), '{ "name": "consumer", "private": true }\n');
  run(folder, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...installArguments);
  return folder;
}

/** The disk space that a project's node_modules takes, counted as `du` does. */
export function installedBytes(project) {
  const modules = join(project, "node_modules");
  const files = readdirSync(modules, { recursive: true }).map((path) =>
    lstatSync(join(modules, path)),
  );
  const blocks = new Map(files.map((file) => [file.ino, file.blocks]));
  return [...blocks.values()].reduce((sum, count) => sum + count * 512, 0);
}
