// Compiles src to dist, then makes it quick to import. No compiled file moves,
// so code that finds a neighbour through import.meta.url works the same after a plain `tsc`.
import { spawnSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { joinRoot } from "./build/join-root.mjs";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const dist = fileURLToPath(new URL("../dist", import.meta.url));

rmSync(dist, { recursive: true, force: true });
const tsc = spawnSync(process.execPath, ["node_modules/typescript/bin/tsc"], { stdio: "inherit" });
if (tsc.status !== 0) process.exit(1);
await joinRoot(dist);
chmodSync("dist/cli/main.js", 0o755);
