import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";

const bench = new URL("..", import.meta.url);

/** Installs the peers, unless they are there already for this lockfile and this version of Node. */
export function installPeers() {
  const stamp = new URL("node_modules/.installed", bench);
  const wanted = `${process.versions.modules}\n${readFileSync(new URL("package-lock.json", bench))}`;
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  console.error(
    "Installing the peers. Compiling better-sqlite3 for LangGraph takes a few minutes.",
  );
  const env = { ...process.env, npm_config_build_from_source: "true", JOBS: "max" };
  execFileSync("npm", ["ci", "--loglevel=error"], { cwd: bench, env, stdio: ["ignore", 2, 2] });
  writeFileSync(stamp, wanted);
}
