import { realpathSync } from "node:fs";
import { dirname, extname, resolve } from "node:path";
import { type AnyChild, type Middleware, toNode } from "../../chain/index.js";
import { FlowError, messageOf, quoteAll } from "../../core/errors.js";
import { isSlipFor } from "../../core/spelling.js";
import type { Node } from "../../engine/index.js";
import { loadEnv } from "../../flowfile/env.js";
import { isFile } from "../../flowfile/is-file.js";
import type { Classes } from "../../journal/index.js";
import { note } from "../terminal/output.js";
import { safeLine } from "../terminal/text.js";

/** What a flow's file exports. */
export interface FlowModule {
  /** Absolute, with links resolved. */
  file: string;
  /** Newest first. */
  versions: readonly AnyChild[];
  /** The root of the newest version. */
  node: Node;
  /** The name to store its chains under, if the module chooses one. */
  ownName?: string;
  context?: unknown;
  classes?: Classes;
  middleware?: readonly Middleware[];
}

const CODE = [".ts", ".mts", ".cts", ".tsx", ".js", ".mjs", ".cjs"];
const DATA = [".yaml", ".yml", ".json"];
/** Options of a Runtime that a module might be expected to export, but cannot. */
const UNREAD = ["modelOptions", "limits", "budget", "lease", "clock", "onError"];

/** Only a flow that needs code pays for the hooks that load it. */
async function importModule(file: string): Promise<Record<string, unknown>> {
  return (await import("./import-module.js")).importModule(file);
}

function isMiddlewareList(value: unknown): value is Middleware[] {
  return Array.isArray(value) && value.every((each) => typeof each === "function");
}

/** Such an export may have another use in its project, so it is no reason to refuse the flow. */
function noteUnread(shown: string, exports: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(exports)) {
    if (name === "middleware" && isMiddlewareList(value)) continue;
    const advice = isSlipFor(name.replace(/s$/, ""), "middleware")
      ? "Export a list of functions as middleware."
      : UNREAD.includes(name) && "That option belongs to a Runtime in a program of your own.";
    if (advice)
      note(safeLine(`The command does not use the export "${name}" of ${shown}. ${advice}`));
  }
}

/** Whether it is a YAML or JSON file, and not a module. */
export function isFlowFile(path: string): boolean {
  return DATA.includes(extname(path).toLowerCase());
}

async function exportsOf(file: string, shown: string): Promise<Record<string, unknown>> {
  if (isFlowFile(file)) {
    const flowfile = await import("../../flowfile/index.js");
    return { default: await flowfile.loadFlow(file, { importModule }) };
  }
  const extension = extname(file).toLowerCase();
  if (!CODE.includes(extension)) {
    const message = `${shown} is not a flow. Its name must end in one of ${[...CODE, ...DATA].join(" ")}`;
    throw new FlowError("INVALID_FLOW", message);
  }
  loadEnv(dirname(file));
  try {
    return await importModule(file);
  } catch (cause) {
    const code = cause instanceof FlowError ? cause.code : "INVALID_FLOW";
    throw new FlowError(code, `${shown} could not be loaded: ${messageOf(cause)}`, { cause });
  }
}

/** Loads the flow that a module exports by default, or that a YAML or JSON file describes. */
export async function loadFlow(path: string): Promise<FlowModule> {
  const shown = JSON.stringify(path);
  if (!isFile(path)) {
    const message = `There is no flow file ${shown}. Check the path, or write one with: batonflow init`;
    throw new FlowError("FLOW_NOT_FOUND", message);
  }
  const file = realpathSync(resolve(path));
  const { default: given, ...named } = await exportsOf(file, shown);
  if (given === undefined) {
    const names = Object.keys(named);
    const others = names.length > 0 ? `, only ${quoteAll(names)}` : "";
    const message = `${shown} has no default export${others}. Add one, as in: export default sequential(first, second)`;
    throw new FlowError("INVALID_FLOW", message);
  }
  const versions = (Array.isArray(given) && given.length > 0 ? given : [given]) as AnyChild[];
  const [node] = versions.map((version) => toNode(version, `The default export of ${shown}`));
  noteUnread(shown, named);
  return {
    file,
    versions,
    node: node as Node,
    ownName: typeof named.name === "string" ? named.name : undefined,
    context: named.context,
    classes: named.classes as Classes | undefined,
    middleware: isMiddlewareList(named.middleware) ? named.middleware : undefined,
  };
}
