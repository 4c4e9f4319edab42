import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";

const PAUSED = 3;

/** Runs a command line, checks its exit code and returns all that it printed. */
export function expectExit(code, cwd, [program, ...args]) {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd, encoding: "utf8", input: "" });
  assert.equal(status, code, `${args.join(" ")} exited with ${status}:\n${stdout}${stderr}`);
  return stdout + stderr;
}

/** Takes a flow in scripts/consumer to its question with one command line and on with another. */
export function pauseAndResume(cwd, flow, first, second = first) {
  const id = crypto.randomUUID();
  const store = ["--store", "chains.db"];
  expectExit(PAUSED, cwd, [...first, "run", flow, "mug", "--id", id, ...store]);
  const printed = expectExit(0, cwd, [...second, "resume", id, "approved=true", ...store]);
  assert.match(printed, /Refunded mug/);
}
