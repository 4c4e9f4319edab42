import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";

const SERVERS = {
  postgres: { programs: ["postgres", "initdb"], conda: "postgresql", env: "FLEET_POSTGRES_URL" },
  temporal: { programs: ["temporal"], conda: "temporalio-cli", env: "FLEET_TEMPORAL_ADDRESS" },
};

export const isRoot = process.getuid?.() === 0;

/** PostgreSQL will not run as root, and no other user can read root's home. */
const cache =
  process.env.FLEET_CACHE ??
  join(isRoot ? "/var/cache" : join(homedir(), ".cache"), "batonflow-fleet");

/** The folder with a server's programs: one on PATH, or else conda-forge's build, installed once. */
export function findPrograms(server: keyof typeof SERVERS): string {
  const { programs, conda, env } = SERVERS[server];
  const prefix = join(cache, conda);
  const find = () =>
    [...(process.env.PATH ?? "").split(delimiter), join(prefix, "bin")].find((folder) =>
      programs.every((program) => existsSync(join(folder, program))),
    );
  if (!find()) {
    const args = ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge"];
    spawnSync("micromamba", [...args, conda], { stdio: "inherit" });
  }
  const folder = find();
  if (folder) return folder;
  throw new Error(
    `The fleet tests need ${programs.join(" and ")}, and micromamba is missing or could not install "${conda}". ` +
      `Put the programs on PATH, install micromamba, or set ${env} to a running server.`,
  );
}
