import { fileURLToPath } from "node:url";
import { launch } from "./processes.js";

export const installed = (path: string) =>
  fileURLToPath(new URL(`../node_modules/batonflow/${path}`, import.meta.url));

export function startCommand(args: string[], env: NodeJS.ProcessEnv = {}) {
  return launch(process.execPath, [installed("dist/cli/main.js"), ...args], {
    env: { ...process.env, ...env },
  });
}

export async function batonflow(...args: string[]) {
  const child = startCommand(args);
  return { code: await child.exited, output: child.output() };
}
