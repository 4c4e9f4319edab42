import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { createFilesMatcher, findTsconfig, parseTsconfig } from "get-tsconfig";
import { FlowError, messageOf } from "../core/errors.js";
import { isPlainObject } from "../core/plain.js";
import { isFile } from "./is-file.js";

export type Exports = Record<string, unknown>;

/** The two module systems, each able to read TypeScript. */
interface Loaders {
  require(file: string): unknown;
  import(url: string): Promise<Exports>;
}

/** What stops a file that can only be an ES module, or one of its imports, under `require`. */
const NEEDS_IMPORT =
  /ERR_REQUIRE_|ERR_PACKAGE_\w+_NOT_|Top-level await|import_meta|\.resolve is not a function/;

/** Bun reads TypeScript by itself, and lacks the hooks that tsx needs. */
export const IS_BUN = process.versions.bun !== undefined;

const configs = new Map<string, ReturnType<typeof readConfig>>();

/** A tsconfig.json and those that it refers to, as Vite's does, each with a test for its files. */
function readConfig(root: string): { path: string; includes(file: string): unknown }[] {
  const references = (parseTsconfig(root).references ?? []).map(({ path }) =>
    resolve(dirname(root), path, path.endsWith(".json") ? "" : "tsconfig.json"),
  );
  return [root, ...references.filter(isFile)].map((path) => ({
    path,
    includes: createFilesMatcher({ path, config: parseTsconfig(path) }),
  }));
}

/**
 * The tsconfig that governs a file. One that cannot be read is passed over, since it often extends a
 * package that is not installed in production.
 */
export function tsconfigOf(file: string, onFault?: (message: string) => void): string | undefined {
  if (process.env.TSX_TSCONFIG_PATH) return resolve(process.env.TSX_TSCONFIG_PATH);
  const nearest = findTsconfig(dirname(file));
  if (nearest === undefined) return undefined;
  try {
    const known = configs.get(nearest) ?? readConfig(nearest);
    configs.set(nearest, known);
    return known.find(({ includes }) => includes(file))?.path ?? nearest;
  } catch (error) {
    onFault?.(`${nearest} cannot be read, so its settings are not used: ${messageOf(error)}`);
    return undefined;
  }
}

/** Calls tsx's CommonJS `register`, which takes its tsconfig only from the environment. */
export function withTsconfig<T>(tsconfig: string | undefined, register: () => T): T {
  const earlier = process.env.TSX_TSCONFIG_PATH;
  // Any JSON without compiler options keeps tsx from looking in the working folder.
  process.env.TSX_TSCONFIG_PATH =
    tsconfig ?? createRequire(import.meta.url ?? __filename).resolve("tsx/package.json");
  try {
    return register();
  } finally {
    if (earlier === undefined) delete process.env.TSX_TSCONFIG_PATH;
    else process.env.TSX_TSCONFIG_PATH = earlier;
  }
}

function packageTypeIn(folder: string): unknown {
  const path = join(folder, "package.json");
  if (isFile(path)) return JSON.parse(readFileSync(path, "utf8").trim()).type;
  return dirname(folder) === folder ? undefined : packageTypeIn(dirname(folder));
}

/** As CommonJS such a file would load, and fail only in the step that makes the call. */
export function usesImportResolve(file: string): boolean {
  return (
    /\.(m?[jt]s|[jt]sx)$/i.test(file) &&
    /^[^/*\n]*\bimport\.meta\.resolve\(/m.test(readFileSync(file, "utf8"))
  );
}

function isCommonJsTypeScript(file: string): boolean {
  return (
    /\.cts$/i.test(file) || (/\.tsx?$/i.test(file) && packageTypeIn(dirname(file)) !== "module")
  );
}

/** `module.exports` is the default export, unless it has one of its own. */
function fromCommonJs(value: unknown): Exports {
  const exports = value as Exports | undefined;
  if (exports?.__esModule) return exports;
  return { default: exports, ...(isPlainObject(exports) && exports) };
}

/**
 * Loads a file in its project's module system. TypeScript that cannot be CommonJS, because of a
 * top-level await for example, is an ES module in any project.
 */
export async function loadModule(file: string, loaders: Loaders): Promise<Exports> {
  tsconfigOf(file, console.warn);
  if (!IS_BUN && isCommonJsTypeScript(file) && !usesImportResolve(file)) {
    try {
      return fromCommonJs(loaders.require(file));
    } catch (error) {
      const { code } = Object(error);
      if (!NEEDS_IMPORT.test(`${code} ${messageOf(error)}`)) throw error;
    }
  }
  const module = await loaders.import(pathToFileURL(file).href);
  // CommonJS keeps its exports one level down.
  const inner = module.default as Exports | undefined;
  if (inner?.__esModule) return inner;
  const isCommonJs = inner !== undefined && createRequire(file).cache[file]?.exports === inner;
  return isCommonJs ? { ...module, ...fromCommonJs(inner) } : module;
}

const scopes = new Map<string | undefined, Loaders>();

/** Imports TypeScript through tsx in a namespace, which leaves the rest of the process as it was. */
export async function importInScope(file: string): Promise<Exports> {
  if (IS_BUN || !/\.[cm]?tsx?$/i.test(file)) return import(pathToFileURL(file).href);
  const [esm, cjs] = await Promise.all([import("tsx/esm/api"), import("tsx/cjs/api")]).catch(
    (cause) => {
      const advice = "In a bundle, keep batonflow external.";
      throw new FlowError(
        "MISSING_DEPENDENCY",
        `tsx, which reads TypeScript, did not start. ${advice}`,
        { cause },
      );
    },
  );
  const tsconfig = tsconfigOf(file);
  if (!scopes.has(tsconfig)) {
    const namespace = `batonflow-${scopes.size}`;
    const required = withTsconfig(tsconfig, () => cjs.register({ namespace }));
    const imported = esm.register({ namespace, tsconfig: tsconfig ?? false });
    scopes.set(tsconfig, {
      require: (path) => required.require(path, path),
      import: (url) => imported.import(url, url),
    });
  }
  return loadModule(file, scopes.get(tsconfig) as Loaders);
}
