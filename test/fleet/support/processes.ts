import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const running = new Map<ChildProcess, NodeJS.Signals>();
process.on("exit", () => {
  for (const [child, signal] of running) child.kill(signal);
});

export type Process = ReturnType<typeof launch>;

/** A child whose output is kept, and which gets `fatal` if this process ends before it. */
export function launch(
  command: string,
  args: string[],
  { fatal = "SIGKILL", ...options }: SpawnOptions & { fatal?: NodeJS.Signals } = {},
) {
  const child = spawn(command, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  running.set(child, fatal);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  child.on("error", (error) => (output += error.message));
  const exited = new Promise<number | null>((resolve) => child.on("close", resolve)).finally(() =>
    running.delete(child),
  );
  return {
    pid: child.pid,
    exited,
    output: () => output,
    isRunning: () => running.has(child),
    wasKilled: () => child.killed,
    kill(signal = fatal) {
      child.kill(signal);
      return exited;
    },
  };
}

/** Runs a TypeScript file of this folder in a process of its own. */
export function launchScript(name: string, args: string[]) {
  const script = fileURLToPath(new URL(name, import.meta.url));
  return launch(process.execPath, ["--import", "tsx", script, ...args]);
}

/** Polls until `look` gives something truthy. */
export async function until<T>(what: string, look: () => T | Promise<T>, ms = 120_000) {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await setTimeout(50)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}
