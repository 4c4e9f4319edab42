import { spawn } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { loadFlow } from "batonflow/flowfile";
import { expect, onTestFinished } from "vitest";
import { scratch } from "../support/harness.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** A scratch folder with these files. */
export function folderWith(files) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content as string);
  }
  return folder;
}

/** Loads a flow file for which ./code.ts has the exports `code`. */
export function load(text, code = {}, files = {}) {
  const folder = folderWith({ "flow.yaml": text, "code.ts": "", ...files });
  return loadFlow(join(folder, "flow.yaml"), { importModule: async () => code });
}

/** The mistakes of a flow file, each as `line:column message`, after its name if it is another. */
export async function mistakes(text, code?, files?) {
  const error = await load(text, code, files).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "INVALID_FLOW" });
  return error.problems.map(({ file, line, column, message }) => {
    const name = basename(file) === "flow.yaml" ? "" : `${basename(file)}:`;
    return `${name}${line}:${column} ${message}`;
  });
}

/** Starts the built command in `cwd`. */
export function start(cwd, args, env = {}) {
  const child = spawn(process.execPath, [join(ROOT, "dist/cli/main.js"), ...args], {
    cwd,
    env: { PATH: process.env.PATH, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      seen[name] += text;
    });
  }
  const ended = new Promise<typeof seen & { code: number | null }>((resolve) =>
    child.on("close", (code) => resolve({ ...seen, code })),
  );
  return { child, ended, seen };
}

export function batonflow(cwd, args, env?) {
  return start(cwd, args, env).ended;
}
