import { type Duration, toMilliseconds } from "../../core/duration.js";
import { FlowError } from "../../core/errors.js";
import { checkCount, checkName, checkOptions } from "../../core/options.js";
import { describeType } from "../../core/plain.js";
import { checkFields, checkSchema, type Fields, type Schema } from "../../core/schema.js";
import type { Listener } from "../chain/listeners.js";
import type { Note } from "../frame.js";
import type { Node } from "../node.js";
import { PAUSED } from "../outcome.js";
import { Attempt } from "./attempt.js";
import type { Context } from "./context.js";
import { policyOf, type RetryOptions, type RetryPolicy, waitToRetry } from "./retry.js";

export type { RetryOptions };

export interface StepOptions<P extends Fields = Fields> {
  /** Read from memory before the step starts. A missing required one pauses the chain. */
  parameters?: P;
  retry?: RetryOptions;
  /** For each attempt. Time spent paused does not count. */
  timeout?: Duration;
  /** After a crash or a timeout, stop in `ERROR` for a person to decide, and do not run again. */
  atMostOnce?: boolean;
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
  "saveAs",
  "input",
  "output",
  "perceives",
  "onEvent",
];

/** What the library's own steps can be beyond a user's. */
export interface StepRole {
  /** Default `"step"`. */
  kind?: string;
  /** Has no step events and passes through no middleware. */
  quiet?: boolean;
  /** What it streams is attributed to the step that runs it. */
  speaksForParent?: boolean;
  /** Its name is the library's, so a chain builder does not save its output. */
  anonymous?: boolean;
  /** Its function has no effect outside recorded calls, so it may be cut off while it waits for one. */
  reentrant?: boolean;
  /** Takes the place of the `retry` option. */
  retryPolicy?: RetryPolicy;
}

// biome-ignore lint/suspicious/noExplicitAny: the typed border is each public constructor
export type StepBody = (input: any, ctx: Context<any>) => unknown;

export interface StepSpec extends Omit<StepOptions, "timeout" | "retry">, StepRole {
  readonly body: StepBody;
  readonly timeout: number | undefined;
  /** Has work to await before its body. */
  readonly prepares: boolean;
}

const NO_NOTE: Note = {};

function check(owner: string, options: StepOptions): void {
  checkOptions(owner, options, STEP_OPTION_NAMES);
  const { parameters, retry, input, output, saveAs, perceives } = options;
  if (parameters) checkFields(`The parameters of ${owner}`, parameters);
  if (input) checkSchema(`The input of ${owner}`, input);
  if (output) checkSchema(`The output of ${owner}`, output);
  if (saveAs !== undefined) checkName(`The saveAs of ${owner}`, saveAs);
  if (perceives !== undefined && !Array.isArray(perceives)) {
    throw new FlowError("INVALID_FLOW", `The perceives of ${owner} must be a list of event names.`);
  }
  if (retry === undefined) return;
  checkOptions(`The retry of ${owner}`, retry, ["attempts", "delay", "when"]);
  checkCount(`The retry.attempts of ${owner}`, retry.attempts ?? 1);
  if (typeof retry.delay !== "function") toMilliseconds(retry.delay ?? 0, "retry.delay");
}

/** A node that runs user code. Agents, tools, conditions and `once` are all made with it. */
export function stepNode(
  name: string | undefined,
  body: StepBody,
  options?: StepOptions,
  role: StepRole = {},
): Node {
  const kind = role.kind ?? "step";
  if (options !== undefined) check(`${kind} "${name ?? kind}"`, options);
  if (typeof body !== "function") {
    throw new FlowError(
      "INVALID_FLOW",
      `Step "${name}" needs a function (input, ctx), not ${describeType(body)}.`,
    );
  }
  const { parameters, retry, timeout, atMostOnce, saveAs, input, output, perceives } =
    options ?? {};
  const spec: StepSpec = {
    body,
    parameters,
    retryPolicy: role.retryPolicy ?? (retry && policyOf(retry)),
    timeout: timeout === undefined ? undefined : toMilliseconds(timeout, "timeout"),
    atMostOnce,
    saveAs,
    input,
    output,
    perceives,
    quiet: role.quiet,
    speaksForParent: role.speaksForParent,
    anonymous: role.anonymous,
    reentrant: role.reentrant && !atMostOnce && timeout === undefined,
    prepares: Boolean(parameters || input || perceives || atMostOnce),
  };
  return {
    kind,
    name,
    input,
    parameters,
    onEvent: options?.onEvent,
    start(frame, value) {
      const { paused, retry, given } = frame.note ?? NO_NOTE;
      if (paused) frame.settle(PAUSED);
      else if (retry && !given && retry.at > frame.execution.clock.now())
        waitToRetry(frame, retry.at);
      else new Attempt(spec, frame, value).start();
    },
  };
}
