import { type Duration, toMilliseconds } from "../core/duration.js";
import { FlowError } from "../core/errors.js";
import { checkCount, checkName, checkOptions } from "../core/options.js";
import { checkFields, checkSchema, type Fields, type Schema } from "../core/schema.js";
import type { RetryOptions } from "./retry-options.js";
import type { Context, Listener } from "./types.js";

export interface StepOptions<P extends Fields = Fields> {
  /** Read from memory before the step starts. A missing required one pauses the chain. */
  parameters?: P;
  retry?: RetryOptions;
  /** For each attempt. Time spent paused does not count. */
  timeout?: Duration;
  /** After a crash or a timeout, stop in `ERROR` for a person to decide, and do not run again. */
  atMostOnce?: boolean;
  /** Takes the step's effect back, when the chain is cancelled or a `saga` around it fails. */
  // biome-ignore lint/suspicious/noExplicitAny: `step` gives it the type of the step's output
  undo?: (output: any, ctx: Context) => unknown;
  /** The memory key that receives the output. */
  saveAs?: string;
  input?: Schema;
  output?: Schema;
  /** Names of the custom events to receive as `ctx.perceived`. */
  perceives?: readonly string[];
  /** Hears the whole chain live. */
  onEvent?: Listener;
}

export const STEP_OPTION_NAMES: readonly (keyof StepOptions)[] = [
  "parameters",
  "retry",
  "timeout",
  "atMostOnce",
  "undo",
  "saveAs",
  "input",
  "output",
  "perceives",
  "onEvent",
];

export function checkStepOptions(owner: string, options: StepOptions): void {
  checkOptions(owner, options, STEP_OPTION_NAMES);
  const { parameters, retry, input, output, saveAs, perceives } = options;
  if (parameters) checkFields(`The parameters of ${owner}`, parameters);
  if (input) checkSchema(`The input of ${owner}`, input);
  if (output) checkSchema(`The output of ${owner}`, output);
  if (saveAs !== undefined) checkName(`The saveAs of ${owner}`, saveAs);
  if (perceives !== undefined && !Array.isArray(perceives)) {
    throw new FlowError("INVALID_FLOW", `The perceives of ${owner} must be a list of event names.`);
  }
  if (options.undo !== undefined && typeof options.undo !== "function") {
    throw new FlowError("INVALID_FLOW", `The undo of ${owner} must be a function (output, ctx).`);
  }
  if (retry === undefined) return;
  checkOptions(`The retry of ${owner}`, retry, ["attempts", "delay", "when"]);
  checkCount(`The retry.attempts of ${owner}`, retry.attempts ?? 1);
  if (typeof retry.delay !== "function") toMilliseconds(retry.delay ?? 0, "retry.delay");
}
