import { createRequire, register } from "node:module";
import { type Exports, loadModule } from "../../flowfile/modules.js";
import { installRequireHooks } from "./require-hooks.js";

installRequireHooks();
// Node 26 warns of `register`, but tsx offers its hooks for several tsconfigs in no other form.
const { noDeprecation } = process;
process.noDeprecation = true;
register("./import-hooks.js", import.meta.url, { data: import.meta.resolve("tsx/esm") });
process.noDeprecation = noDeprecation;

/** Imports a user's TypeScript or JavaScript file as its own project would, if it is in one. */
export function importModule(file: string): Promise<Exports> {
  return loadModule(file, {
    require: createRequire(import.meta.url),
    import: (url) => import(url),
  });
}
