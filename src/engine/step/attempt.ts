import { FlowError } from "../../core/errors.js";
import { validate } from "../../core/schema.js";
import type { ChainEvent, EventType, FieldsOf } from "../events.js";
import type { Execution } from "../execution.js";
import type { Frame, Occupant } from "../frame.js";
import { ABORTED, failed, failure, type Halt, halted, PAUSED, toFlowError } from "../outcome.js";
import { overdueTurn } from "../turn.js";
import { Calls } from "./calls.js";
import { conclude } from "./conclude.js";
import { StepContext } from "./context.js";
import { readParameters } from "./pauses.js";
import { perceive } from "./perception.js";
import type { Reply } from "./reply.js";
import type { StepSpec } from "./spec.js";
import type { Writes } from "./writes.js";

type StepEvent = Extract<EventType, `step.${string}`>;

/**
 * One entry into a step's function: a first try, a retry, or a re-entry after a pause. Once it is
 * closed, whatever the function still does has no effect.
 */
export class Attempt implements Occupant {
  readonly execution: Execution;
  /** The step that runs this one, if any. */
  readonly parent: Attempt | undefined;
  closed = false;
  /** A call of this step was refused because of an abort, so its result cannot be trusted. */
  interrupted = false;
  writes: Writes | undefined = undefined;
  exit: Halt | undefined = undefined;
  reply: Reply | undefined = undefined;
  emitted: Map<string, number> | undefined = undefined;
  parameters: Record<string, unknown> | undefined = undefined;
  perceived: ChainEvent<"custom">[] | undefined = undefined;
  /** What the function threw, before it was wrapped. */
  thrown: unknown = undefined;
  announced = false;
  /** It runs, or is, a function written inline in a call. */
  hasInline = false;
  isInline = false;
  onClose: ((outcome: unknown) => void) | undefined = undefined;
  private ownCalls: Calls | undefined = undefined;
  private controller: AbortController | undefined = undefined;
  private reason: FlowError | undefined = undefined;
  private stopTimer: (() => void) | undefined = undefined;

  constructor(
    readonly spec: StepSpec,
    readonly frame: Frame,
    readonly input: unknown,
  ) {
    this.execution = frame.execution;
    this.parent = frame.attempt;
  }

  get name(): string {
    return this.frame.node?.name ?? this.frame.kind;
  }

  get number(): number {
    return this.frame.note?.attempt ?? 1;
  }

  get calls(): Calls {
    this.ownCalls ??= new Calls(this);
    return this.ownCalls;
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.reason) this.controller.abort(this.reason);
    return this.controller.signal;
  }

  start(): void {
    const { frame, execution } = this;
    frame.occupant = frame.attempt = this;
    this.spec.retryPolicy?.resume?.(frame.note?.retry?.state);
    const delay = overdueTurn() ?? (frame.capture ?? execution.stream)?.backlog;
    if (delay || execution.journal || this.spec.prepares || frame.note) {
      this.prepare(delay).catch((thrown) => this.fail(thrown));
    } else {
      this.announce();
      this.call(this.input);
    }
  }

  onWake(child: Frame): void {
    child.woken = true;
    this.ownCalls?.resume(child);
  }

  onAbort(reason: FlowError, force: boolean): void {
    this.reason ??= reason;
    this.controller?.abort(reason);
    if (force) this.close(ABORTED);
  }

  publish<T extends StepEvent>(
    type: T,
    fields: Omit<FieldsOf<T>, "name" | "kind" | "attempt">,
  ): void {
    if (this.spec.quiet) return;
    const { name, frame, number: attempt } = this;
    const all = { name, kind: frame.kind, attempt, ...fields } as FieldsOf<T>;
    this.execution.publish(type, frame.path, all);
  }

  fail(thrown: unknown): void {
    if (this.closed) return;
    if (this.frame.reason) return void this.close(ABORTED);
    this.thrown = thrown;
    this.close(failure(toFlowError(thrown, this.frame.path)));
  }

  /** Ends the entry. Its children stop first, so that none outlives it. */
  close(outcome: unknown): void {
    if (this.closed) return;
    this.closed = true;
    if (this.ownCalls?.running) this.ownCalls.stop(outcome, () => this.finish(outcome));
    else this.finish(outcome);
  }

  private finish(outcome: unknown): void {
    this.stopTimer?.();
    // Whatever it left running, such as the other half of a `Promise.all`, must not overlap a retry.
    if (failed(outcome)) this.onAbort(outcome.value, false);
    this.onClose?.(outcome);
    conclude(this, outcome);
  }

  private announce(): void {
    this.announced = true;
    if (this.execution.observed) this.publish("step.start", { input: this.input });
  }

  private async prepare(delay: Promise<void> | undefined): Promise<void> {
    const { frame, execution, spec } = this;
    if (delay) await delay;
    if (this.stopped()) return;
    if (execution.suspended && !this.parent) {
      this.closed = execution.unfinished = true;
      // It has not begun, so a deploy is still free to change it.
      const isNext = frame.parent?.node?.visits === "ordered" && !frame.note && !frame.children;
      if (isNext) frame.remove(true);
      return frame.settle(PAUSED);
    }
    if (frame.note?.given) {
      // The mark stays until the result is recorded, or a crash in between would run the step.
      const output = await this.checkOutput(execution.lend(frame.value)).catch((thrown) => {
        frame.mark({ given: undefined });
        throw thrown;
      });
      return this.accept(output);
    }
    if (frame.note?.begun) throw this.outcomeUnknown("was interrupted");

    let input = execution.lend(this.input);
    if (spec.input) {
      const checked = await validate(spec.input, input);
      if (checked.problem !== undefined) {
        const message = `The input of step "${frame.path}" is not valid: ${checked.problem}.`;
        throw new FlowError("INVALID_INPUT", message);
      }
      input = checked.value;
    }
    if (spec.parameters) this.parameters = await readParameters(this, spec.parameters);
    if (spec.perceives) this.perceived = await perceive(this, spec.perceives);
    if (this.stopped()) return;

    this.announce();
    if (frame.interrupted && !spec.quiet) frame.mark({ crashes: (frame.note?.crashes ?? 0) + 1 });
    frame.interrupted = false;
    if (spec.atMostOnce) frame.mark({ begun: true });
    // One commit holds the previous step's result and this step's start.
    if (execution.journal && !spec.quiet) await execution.journal.commit(spec.atMostOnce);
    if (spec.atMostOnce && frame.reason && !this.closed) frame.mark({ begun: undefined });
    if (!this.stopped()) this.call(input);
  }

  private stopped(): boolean {
    if (this.frame.reason) this.close(ABORTED);
    return this.closed;
  }

  private call(input: unknown): void {
    const { spec, execution } = this;
    if (spec.timeout !== undefined) {
      this.stopTimer = execution.clock.at(execution.clock.now() + spec.timeout, () =>
        this.timeOut(),
      );
    }
    const ctx = new StepContext(this);
    let result: Promise<unknown>;
    try {
      const wrapped = execution.settings.middleware?.length && !spec.quiet;
      result = Promise.resolve(wrapped ? this.through(0, input, ctx) : spec.body(input, ctx));
    } catch (thrown) {
      result = Promise.reject(thrown);
    }
    if (spec.output) result = result.then((output) => this.checkOutput(output));
    result.then(
      (output) => this.accept(output),
      (thrown) => this.fail(thrown),
    );
  }

  private async through(index: number, input: unknown, ctx: StepContext): Promise<unknown> {
    const middleware = this.execution.settings.middleware?.[index];
    if (!middleware) return this.spec.body(input, ctx);
    const call = { kind: this.frame.kind, name: this.name, path: this.frame.path, input, ctx };
    return middleware(call, (...replacement) =>
      this.through(index + 1, replacement.length > 0 ? replacement[0] : input, ctx),
    );
  }

  private async checkOutput(output: unknown): Promise<unknown> {
    if (!this.spec.output || this.exit) return output;
    const checked = await validate(this.spec.output, output);
    if (checked.problem === undefined) return checked.value;
    const message = `The output of step "${this.frame.path}" is not valid: ${checked.problem}.`;
    throw new FlowError("INVALID_OUTPUT", message);
  }

  /** A step that finishes in spite of an abort is recorded, so that a retry does not repeat it. */
  private accept(output: unknown): void {
    if (this.interrupted) this.close(ABORTED);
    else this.close(this.exit ?? (halted(output) ? undefined : output));
  }

  private timeOut(): void {
    const { path } = this.frame;
    const late = `took longer than ${this.spec.timeout} ms`;
    const error = this.spec.atMostOnce
      ? this.outcomeUnknown(late)
      : new FlowError("TIMEOUT", `Step "${path}" ${late}. Raise its timeout, or retry.`, { path });
    this.fail(error);
    this.onAbort(error, false);
    if (this.ownCalls?.running) this.frame.abortChildren(error, true);
  }

  private outcomeUnknown(why: string): FlowError {
    const { path } = this.frame;
    return new FlowError(
      "OUTCOME_UNKNOWN",
      `Step "${path}" ${why} and must run at most once, so it may or may not have had its effect. ` +
        "Find out, then retry() to run it again or retry({ path, output }) to record its result.",
      { path },
    );
  }
}
