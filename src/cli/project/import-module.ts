import Module from "node:module";
import { pathToFileURL } from "node:url";
import { resolveSync } from "./resolve-hook.js";

let hooks: Promise<void> | undefined;

async function installHooks(): Promise<void> {
  const [esm, cjs] = await Promise.all([import("tsx/esm/api"), import("tsx/cjs/api")]);
  cjs.register();
  esm.register();
  const { registerHooks } = Module as { registerHooks?: (hooks: object) => void };
  if (registerHooks) registerHooks({ resolve: resolveSync });
  else Module.register("./resolve-hook.js", import.meta.url);
}

/** Imports a user's TypeScript or JavaScript file, in any kind of project or in none. */
export async function importModule(file: string): Promise<Record<string, unknown>> {
  hooks ??= installHooks();
  await hooks;
  const module = await import(pathToFileURL(file).href);
  // Modules compiled to CommonJS keep their exports one level down.
  return module.default?.__esModule ? module.default : module;
}
