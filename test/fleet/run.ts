// `npm run test:fleet [-- vitest's arguments]` and `npm run bench:fleet [-- parts of bench/main.ts]`.
import { spawnSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { findPrograms } from "./support/programs.js";

const here = fileURLToPath(new URL(".", import.meta.url));
const root = join(here, "../..");
const tool = (name: string) => join(root, "node_modules/.bin", name);

// Settings meant for a real Temporal service must not reach the tests.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith("TEMPORAL_")),
);

function run(command: string, ...args: string[]) {
  const { status, error } = spawnSync(command, args, { cwd: here, env, stdio: "inherit" });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

function installSdk() {
  const lock = readFileSync(join(here, "package-lock.json"), "utf8");
  const stamp = join(here, "node_modules/.installed");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === lock) return;
  run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund");
  writeFileSync(stamp, lock);
}

/** A copy and not a link, so that it finds its peers as it would in a user's project. */
function installPackage() {
  const target = join(here, "node_modules/batonflow");
  rmSync(target, { recursive: true, force: true });
  for (const part of ["package.json", "dist", "examples"]) {
    cpSync(join(root, part), join(target, part), { recursive: true });
  }
  // The SDK brings other versions of some of these, which would be found first.
  const { dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  for (const name of Object.keys(dependencies)) {
    const link = join(target, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(root, "node_modules", name), link);
  }
}

try {
  if (!env.FLEET_POSTGRES_URL) findPrograms("postgres");
  if (!env.FLEET_TEMPORAL_ADDRESS) findPrograms("temporal");
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
installSdk();
installPackage();
const args = process.argv.slice(2);
if (args[0] === "bench") run(tool("tsx"), "bench/main.ts", ...args.slice(1));
else {
  run(tool("tsc"), "--project", "tsconfig.json");
  run(tool("vitest"), "run", ...args);
}
