// One project can need both module systems. These keep one instance of each file between the two.
import Module, { createRequire } from "node:module";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import { isInstalled } from "./compilers.js";

const { cache } = createRequire(import.meta.url);
const json = JSON.stringify;

function requireIn(file: string): string {
  return `process.getBuiltinModule("module").createRequire(${json(file)})`;
}

/** The names that each file exports, of the user's modules that `require` has run. */
export function requiredExports(): [file: string, names: string[]][] {
  return Object.entries(cache).flatMap(([file, module]) =>
    module?.exports?.__esModule && !isInstalled(file) ? [[file, Object.keys(module.exports)]] : [],
  );
}

/** The source of an ES module that passes on what `require` has for a file. */
export function reexporting(file: string, names: readonly string[]): string {
  const lines = names.map(
    (name, n) => `const v${n} = all[${json(name)}]; export { v${n} as ${json(name)} };`,
  );
  return [`const all = ${requireIn(file)}(${json(file)});`, ...lines].join("\n");
}

/** Has `require` give the instance of a file that `import` has. */
export async function shareWithRequire(file: string): Promise<void> {
  const namespace = await import(pathToFileURL(file).href).catch(() => undefined);
  if (!namespace) return;
  const exports = Object.defineProperty({}, "__esModule", { value: true });
  for (const name of Object.keys(namespace))
    Object.defineProperty(exports, name, { enumerable: true, get: () => namespace[name] });
  cache[file] ??= Object.assign(new Module(file), { filename: file, loaded: true, exports });
}

/** Gives an ES module those of CommonJS's variables that it uses and does not declare. */
export function withCommonJsVariables(file: string, source: string): string {
  const values = {
    __dirname: json(dirname(file)),
    __filename: json(file),
    require: requireIn(file),
  };
  const imports = Object.entries(values).map(([name, value]) => {
    const declared = `\\b((const|let|var|import)\\b[^=;(]*\\b|function\\s+)${name}\\b|\\b${name}\\s*=[^=]`;
    if (!source.includes(name) || new RegExp(declared).test(source)) return "";
    // An import is hoisted, so it can stand at the end, where it moves no line of a stack trace.
    return `\nimport ${name} from "data:text/javascript,${encodeURIComponent(`export default ${value}`)}";`;
  });
  return source + imports.join("");
}
