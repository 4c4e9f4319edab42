import type { Duration } from "../../core/duration.js";
import { FlowError } from "../../core/errors.js";
import { digest, randomId } from "../../core/ids.js";
import { checkName, checkSlips } from "../../core/options.js";
import { describeType } from "../../core/plain.js";
import { ignore } from "../../core/promises.js";
import type { Fields, ValuesOf } from "../../core/schema.js";
import { type Child, toNode } from "../child.js";
import type { ChainEvent } from "../events.js";
import type { Frame } from "../frame.js";
import { NODE } from "../node.js";
import { exit } from "../outcome.js";
import { Tally } from "../tally.js";
import { overdueTurn } from "../turn.js";
import type { Attempt } from "./attempt.js";
import { type AskOptions, ask, sleep, waitFor } from "./pauses.js";
import { Reply } from "./reply.js";
import { actingAttempt, runInline } from "./scope.js";
import { type StepBody, stepNode } from "./spec.js";
import { type StepMemory, stepMemory } from "./step-memory.js";

/**
 * What a step can see and do. After a pause the step starts again from its top, and its earlier
 * `ask`, `sleep`, `waitFor`, `run` and `once` calls return what was recorded.
 */
export interface Context<Parameters = Record<string, unknown>> {
  /** Aborts on a cancel, a timeout, or the failure of a step beside this one. */
  readonly signal: AbortSignal;
  readonly path: string;
  readonly chainId: string;
  readonly chainInput: unknown;
  /** Counts from 1. */
  readonly attempt: number;
  /** The round of the nearest loop, from 0. */
  readonly iteration: number;
  /** The same across retries, re-entries and crashes; different for each chain and path. */
  readonly idempotencyKey: string;
  /** The caller's clients and secrets. Never stored. */
  // biome-ignore lint/suspicious/noExplicitAny: supplied at run time, far from the step's type
  readonly context: any;
  readonly memory: StepMemory;
  readonly parameters: Parameters;
  /** The events named in `perceives` that others published since this step last ran. */
  readonly perceived: readonly ChainEvent<"custom">[];
  /** Pauses for an answer to this call only. */
  readonly ask: <F extends Fields>(
    question: string,
    fields: F,
    options?: AskOptions<NoInfer<Partial<ValuesOf<F>>>>,
  ) => Promise<ValuesOf<F>>;
  /** Pauses until a time that is stored when it is first called. */
  readonly sleep: (until: Duration | Date) => Promise<void>;
  /** Pauses for `chain.wakeUp(name, payload)`, and returns the payload. */
  readonly waitFor: <T = unknown>(name: string, options?: { timeout?: Duration }) => Promise<T>;
  /** Runs a child and records it. Pass `key` where the order of calls can vary. */
  readonly run: <I, O>(
    node: Child<I, O>,
    input: I,
    options?: { key?: string | number },
  ) => Promise<O>;
  /** Runs a side effect and records its result. `fn` gets a `ctx` with a key of its own. */
  readonly once: <T>(
    name: string,
    fn: (ctx: Context) => T | PromiseLike<T>,
    options?: { key?: string | number },
  ) => Promise<T>;
  /** Publishes a custom event. */
  readonly emit: (name: string, data?: unknown) => void;
  /** Streams a piece of text. Await it to keep pace with the reader. */
  readonly write: (text: string) => Promise<void>;
  /** Return this to end the nearest loop with `value`. */
  readonly exitLoop: (value?: unknown) => never;
  /** Return this to end the whole chain as finished, with `result`. */
  readonly stop: (result?: unknown) => never;
}

const ON_A_STEP = "Give it to a step, and run that with ctx.run.";
const NOT_FOR_CALLS = {
  id: 'Use "key".',
  idempotencyKey: 'Use "key" to tell calls apart, and read ctx.idempotencyKey inside the call.',
  retry: ON_A_STEP,
  timeout: ON_A_STEP,
  atMostOnce: ON_A_STEP,
};

const WRITTEN = Promise.resolve();

function nearestLoop(from: Frame): Frame | undefined {
  let frame = from.parent;
  while (frame && frame.kind !== "loop") frame = frame.parent;
  return frame;
}

/** Streams a piece of text or reasoning on behalf of `attempt`. */
export function writePiece(
  attempt: Attempt,
  text: string,
  type: "text" | "reasoning",
): Promise<void> {
  if (typeof text !== "string") {
    throw new FlowError("INVALID_ARGUMENT", `ctx.write takes text, not ${describeType(text)}.`);
  }
  if (attempt.closed || text === "") return overdueTurn() ?? WRITTEN;
  const { execution } = attempt;
  if (text.length > execution.limits.eventSize)
    execution.keep(text, "A streamed piece", "eventSize");
  attempt.reply ??= new Reply(attempt);
  return attempt.reply.write(text, type) ?? overdueTurn() ?? WRITTEN;
}

/** A writer that awaits, and does not look at its signal, still stops with its chain or attempt. */
function write(attempt: Attempt, text: string): Promise<void> {
  const cancelled = attempt.frame.reason && attempt.execution.error?.code === "CANCELLED";
  if (!attempt.closed && !cancelled) return writePiece(attempt, text, "text");
  const { signal } = attempt;
  const stopped = new Promise<void>((_, reject) => signal.aborted && reject(signal.reason));
  stopped.catch(ignore);
  return stopped;
}

function emit(attempt: Attempt, name: string, given: unknown): void {
  checkName("The name given to ctx.emit", name, "INVALID_ARGUMENT");
  if (attempt.closed) return;
  const { frame, execution } = attempt;
  execution.keep(name, "The name of an event", "eventSize");
  const data = execution.keep(given, `The data of event "${name}"`, "eventSize");
  attempt.emitted ??= new Map();
  const count = (attempt.emitted.get(name) ?? 0) + 1;
  attempt.emitted.set(name, count);
  const published = frame.note?.emitted ?? new Tally();
  if (count <= published.get(name)) return;
  frame.mark({ emitted: published.set(name, count) });
  execution.publish("custom", frame.path, { name, data });
}

/** The engine's side of a `ctx`, for the library's own steps. */
export function attemptOf(ctx: Context<unknown>): Attempt {
  return (ctx as StepContext).acting;
}

/**
 * Everything is a getter, so that a step pays only for what it uses and `({ ask }) => ...` works.
 */
export class StepContext implements Context {
  readonly #own: Attempt;

  constructor(attempt: Attempt) {
    this.#own = attempt;
  }

  get acting(): Attempt {
    return actingAttempt(this.#own);
  }

  get signal(): AbortSignal {
    return this.#own.signal;
  }

  get path(): string {
    return this.#own.frame.path;
  }

  get chainId(): string {
    return this.#own.execution.id;
  }

  get chainInput(): unknown {
    const { execution } = this.#own;
    return execution.lend(execution.input);
  }

  get attempt(): number {
    return this.#own.number;
  }

  get iteration(): number {
    return nearestLoop(this.#own.frame)?.position ?? 0;
  }

  get idempotencyKey(): string {
    const { execution } = this.#own;
    if (!execution.facts.has("nonce")) execution.setFact("nonce", randomId());
    return `${execution.facts.get("nonce")}-${digest(this.path)}`;
  }

  get context(): unknown {
    return this.#own.execution.settings.context ?? {};
  }

  get memory(): StepMemory {
    return stepMemory(() => this.acting);
  }

  get parameters(): Record<string, unknown> {
    return this.#own.parameters ?? {};
  }

  get perceived(): readonly ChainEvent<"custom">[] {
    return this.#own.perceived ?? [];
  }

  get ask(): Context["ask"] {
    return (question, fields, options = {}) =>
      this.#track((attempt) => ask(attempt, question, fields, options));
  }

  get sleep(): Context["sleep"] {
    return (until) => this.#track((attempt) => sleep(attempt, until));
  }

  get waitFor(): Context["waitFor"] {
    return (name, options = {}) => this.#track((attempt) => waitFor(attempt, name, options));
  }

  get run(): Context["run"] {
    return (child, input, options) =>
      this.#track(async ({ calls }) => {
        checkSlips("ctx.run", options, ["key"], NOT_FOR_CALLS);
        const isBare = typeof child === "function" && !(NODE in child);
        const node = toNode(isBare ? StepContext.#inline(child) : child, "ctx.run");
        return calls.run(node, input, options?.key);
      });
  }

  get once(): Context["once"] {
    return (name, fn, options) =>
      this.#track(async ({ calls }) => {
        checkName("The name given to ctx.once", name, "INVALID_ARGUMENT");
        checkSlips("ctx.once", options, ["key"], NOT_FOR_CALLS);
        const body = StepContext.#inline((_, ctx) => fn(ctx));
        const role = { kind: "once", quiet: true, speaksForParent: true };
        return calls.run(stepNode(name, body, undefined, role), undefined, options?.key);
      });
  }

  get emit(): Context["emit"] {
    return (name, data) => emit(this.acting, name, data);
  }

  get write(): Context["write"] {
    return (text) => write(this.acting, text);
  }

  get exitLoop(): Context["exitLoop"] {
    return (value) => {
      if (nearestLoop(this.#own.frame)) return this.#leave("exitLoop", value);
      const message = `Step "${this.path}" called ctx.exitLoop outside a loop. Use ctx.stop to end the chain.`;
      throw new FlowError("INVALID_FLOW", message);
    };
  }

  get stop(): Context["stop"] {
    return (result) => this.#leave("stop", result);
  }

  static #inline(body: StepBody): StepBody {
    return (input, ctx) => runInline((ctx as StepContext).#own, () => body(input, ctx));
  }

  #leave(kind: "exitLoop" | "stop", value: unknown): never {
    const attempt = this.acting;
    attempt.exit ??= exit(kind, value);
    return undefined as never;
  }

  #track<T>(work: (attempt: Attempt) => Promise<unknown>): Promise<T> {
    const attempt = this.acting;
    return attempt.calls.track(() => work(attempt)) as Promise<T>;
  }
}
