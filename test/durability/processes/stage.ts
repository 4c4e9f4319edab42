import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { sqlite } from "batonflow/sqlite";
import { onTestFinished } from "vitest";
import { runtimeFor, scratch } from "../../support/harness.js";
import { flows } from "./flows.mjs";

const ACTOR = fileURLToPath(new URL("actor.mjs", import.meta.url));
/** With another version of Node here, the processes of a test use the other SQLite driver. */
const NODE = process.env.BATONFLOW_OTHER_NODE ?? process.execPath;

/** A store and a log of effects, shared by this process and those it starts. */
export function stage() {
  const folder = scratch();
  const file = join(folder, "chains.db");
  const log = join(folder, "effects.log");
  writeFileSync(log, "");
  const note = (line) => appendFileSync(log, `${JSON.stringify({ ...line, by: process.pid })}\n`);

  /** `ulimit` is the largest file that the process may write, in blocks. */
  function start(orders, ulimit = "unlimited") {
    const args = [NODE, ACTOR, JSON.stringify({ file, log, ...orders })];
    const child = spawn("sh", ["-c", `ulimit -f ${ulimit}; exec "$@"`, "sh", ...args], {
      stdio: ["ignore", "pipe", "inherit", "ipc"],
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    let output = "";
    child.stdout.on("data", (data) => {
      output += data;
    });
    const ending = Promise.all([once(child, "exit"), once(child.stdout, "end")]).then(
      ([[, signal]]) => (signal ? { signal } : JSON.parse(output)),
    );
    return { child, ending, spoke: once(child, "message") };
  }

  const notes = () =>
    readFileSync(log, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const effects = () => notes().flatMap(({ effect }) => effect?.split("/").at(-1) ?? []);
  const runtime = () => runtimeFor({ flows, store: sqlite(file), context: { note } });
  return { folder, file, start, notes, effects, runtime, clearLog: () => writeFileSync(log, "") };
}
