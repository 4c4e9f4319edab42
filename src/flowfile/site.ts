import type { z } from "zod";
import type { Tools } from "../agent/index.js";
import type { Flow, StepOptions } from "../chain/index.js";
import { sequential } from "../flow/index.js";
import type { Project } from "./project.js";
import type { Value } from "./source.js";
import type { KINDS, Kind } from "./syntax.js";
import type { Known, Scope } from "./variables.js";

// biome-ignore lint/suspicious/noExplicitAny: a file's types are checked when it loads and runs
export type AnyFlow = Flow<any, any>;

/** A step of a file as a flow, with what is known of its output. */
export interface Built {
  flow: AnyFlow;
  output: Known;
}

/** The file that a step is in. */
interface File {
  /** Absolute, with links resolved. */
  path: string;
  /** The paths of the files that led here, ending with this one. */
  trail: readonly string[];
  /** Its default model, or that of the file which uses it. */
  model: { at: Value; path: string } | undefined;
  /** How to get the tools of each MCP server that it names. */
  servers: ReadonlyMap<string, () => Promise<Tools>>;
}

/** Where in a flow a step stands. */
export interface Site {
  project: Project;
  file: File;
  input: Known;
  /** The nearest loop, which is told if a step may end it with a value of its own. */
  loop: { exits: boolean } | undefined;
  /** Compiles a step, or a list of steps, that stands here or as `changes` say. */
  compile(at: Value | undefined, changes?: Partial<Site>): Promise<Built>;
}

/** A step whose keys have been checked. Those with a mistake are missing from `spec`. */
export interface Draft<K extends Kind> {
  at: Value;
  /** The value of the key that names its kind. */
  main: Value;
  spec: Partial<z.infer<(typeof KINDS)[K]>>;
  site: Site;
  scope: Scope;
  name: string;
  options: StepOptions;
}

export type Builder<K extends Kind> = (draft: Draft<K>) => Built | Promise<Built>;

/** Stands in for a step with a mistake, so that the rest of the file can be checked. */
export const BROKEN: Built = { flow: sequential(), output: {} };
