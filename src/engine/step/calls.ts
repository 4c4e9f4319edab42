import { sameValue, snapshotOf } from "../../core/equal.js";
import { FlowError } from "../../core/errors.js";
import { ignore } from "../../core/promises.js";
import type { Frame } from "../frame.js";
import { findMisfit, flowChanged } from "../journal/fit.js";
import { labelOf, type Node } from "../node.js";
import { failed, failure, halted, isFatal, PAUSED } from "../outcome.js";
import { numbered, segment } from "../path.js";
import { fingerprintOf } from "../shape.js";
import type { Stream } from "../stream.js";
import { nextTurn } from "../turn.js";
import { type Wait, waitOf } from "../waits.js";
import type { Attempt } from "./attempt.js";
import { Delivery } from "./delivery.js";
import { dropTakenWrites } from "./writes.js";

/** What a call resolves to inside the engine when it must never return to the step. */
export const BLOCKED: unique symbol = Symbol("blocked");

/** The recorded calls of one attempt: child executions and waits. */
export class Calls {
  running = 0;
  /** The waits and paused children that calls are held at, each with the way to let its call go on. */
  readonly blockers = new Map<Frame, () => void>();
  /** Recorded waits that no call of this attempt has matched yet, oldest first. */
  readonly unclaimed: Set<Frame>;
  /** How many memory writes the step had made when it made each call. */
  readonly writesBefore = new Map<Frame, number>();
  /** Blockers that were woken while the step was about to pause. */
  private readonly woken = new Set<Frame>();
  private delivery: Delivery | undefined;
  private readonly counts = new Map<string, number>();
  private whenIdle: (() => void) | undefined;

  constructor(private readonly attempt: Attempt) {
    this.unclaimed = new Set(attempt.frame.children?.filter((child) => child.note?.wait));
  }

  /** Counts `work` as in flight. The step pauses once it is blocked and nothing is in flight. */
  track<T>(work: () => Promise<T | typeof BLOCKED>): Promise<T> {
    const { attempt } = this;
    const promise = new Promise<T>((resolve, reject) => {
      if (attempt.closed) return;
      this.running++;
      for (const blocker of this.woken) this.resume(blocker);
      work().then(
        (value) => this.leave() && value !== BLOCKED && resolve(value),
        (error) => this.leave() && reject(error),
      );
    });
    promise.catch(ignore);
    return promise;
  }

  /** Throws when the step has been aborted, so that it starts nothing new. */
  checkAborted(): void {
    const { reason } = this.attempt.frame;
    if (!reason) return;
    this.attempt.interrupted = true;
    throw reason;
  }

  /** Await this before giving the step the outcome of `frame`. */
  turnOf(frame: Frame): Promise<void> | undefined {
    const alone = this.running === 1 && this.blockers.size === 0;
    if (alone && !frame.note) return undefined;
    this.delivery ??= new Delivery(this.attempt);
    return this.delivery.turnOf(frame, alone);
  }

  /**
   * Holds a call until `blocker` is woken. Meanwhile the call is not in flight, so the step may
   * pause, and then this never resolves.
   */
  block(blocker: Frame): Promise<void> {
    return new Promise((goOn) => {
      this.blockers.set(blocker, goOn);
      if (blocker.woken) this.resume(blocker);
      this.leave();
    });
  }

  claim(type: Wait["type"], signature: string): Frame | undefined {
    for (const frame of this.unclaimed) {
      const wait = waitOf(frame);
      if (wait.type !== type || wait.signature !== signature) continue;
      this.unclaimed.delete(frame);
      return frame;
    }
    return undefined;
  }

  /** Closes the questions and timers that the step no longer reaches. */
  dropUnclaimed(): void {
    for (const frame of this.unclaimed) if (!frame.ended) frame.remove(true);
  }

  /** Aborts the children that are running. A step that succeeded lets its `once` calls finish. */
  stop(outcome: unknown, then: () => void): void {
    this.whenIdle = then;
    const reason = new FlowError("CANCELLED", "Stopped because the step that ran it has ended.");
    for (const child of this.attempt.frame.children?.slice() ?? []) {
      if (halted(outcome) || child.kind !== "once") child.abort(reason);
    }
  }

  /** Runs `node` as a child, or takes its recorded outcome. */
  async run(node: Node, given: unknown, key?: string | number, capture?: Stream): Promise<unknown> {
    const { attempt } = this;
    const { execution, frame } = attempt;
    this.checkAborted();
    const label = key === undefined ? labelOf(node) : `${labelOf(node)}[${segment(String(key))}]`;
    execution.keep(label, `The name and key of a call in step "${frame.path}"`, "eventSize");
    const input = execution.keep(given, `The input that step "${frame.path}" gave "${label}"`);
    const child = this.childFor(numbered(this.counts, label), node, input);
    if (!child) return BLOCKED;
    child.capture = capture;
    dropTakenWrites(attempt, child);
    this.writesBefore.set(child, attempt.writes?.made ?? 0);
    if (node.slots && !child.ended) {
      const fingerprint = fingerprintOf(node);
      const recorded = child.note?.fingerprint;
      if (recorded !== fingerprint) {
        if (recorded !== undefined && !(await this.stillFits(child, node))) return BLOCKED;
        child.mark({ fingerprint });
      }
    }
    if (node.slots || node.onEvent) execution.adopt(node);

    return this.enter(child, node, input);
  }

  /** Lets the call that is held at `blocker` go on, if the step's other calls keep it from pausing. */
  resume(blocker: Frame): void {
    const goOn = this.blockers.get(blocker);
    if (!goOn || this.attempt.closed) return;
    if (this.running === 0) return void this.woken.add(blocker);
    this.woken.delete(blocker);
    this.blockers.delete(blocker);
    this.running++;
    goOn();
  }

  private async enter(child: Frame, node: Node, input: unknown): Promise<unknown> {
    const { attempt } = this;
    const { execution } = attempt;
    const replayed = child.ended;
    let outcome: unknown;
    for (;;) {
      outcome = await new Promise((resolve) => child.begin(node, input, resolve));
      if (!halted(outcome) || outcome.kind !== "paused") break;
      await this.block(child);
      if (attempt.closed) return BLOCKED;
    }
    if (!replayed && child.ended && execution.journal) await execution.journal.commit();
    if (halted(outcome) && (!failed(outcome) || isFatal(outcome))) {
      if (outcome.kind === "aborted") this.checkAborted();
      else attempt.close(outcome);
      return BLOCKED;
    }
    await this.turnOf(child);
    if (!failed(outcome)) return execution.lend(outcome);
    const error = outcome.value;
    const own = node.kind === "once" && error.code === "STEP_FAILED" && error.path === child.path;
    throw own ? error.cause : error;
  }

  private childFor(key: string, node: Node, input: unknown): Frame | undefined {
    const { frame } = this.attempt;
    const recorded = frame.find(key);
    if (recorded) {
      if (sameValue(recorded.argument, input)) return recorded;
      if (holdsWork(recorded)) return this.mismatch(recorded);
      recorded.remove(true);
    }
    const child = frame.child(key, node.kind);
    // By reference, the step could still change it, as when it adds to a list of messages.
    child.argument = frame.execution.journal ? input : snapshotOf(input);
    frame.execution.journal?.changed(child);
    return child;
  }

  private mismatch(child: Frame): undefined {
    child.mark({ stale: true });
    const message =
      `"${child.path}" was recorded with a different input than it is given now. Pass a key to ` +
      "ctx.run where the order of calls can vary, and compute values that vary inside ctx.once. " +
      "retry() drops the record and runs it with the new input.";
    this.attempt.close(failure(new FlowError("REPLAY_MISMATCH", message, { path: child.path })));
    return undefined;
  }

  /** A flow given to `ctx.run` is only known once the step runs, so it is checked here. */
  private async stillFits(child: Frame, node: Node): Promise<boolean> {
    const { execution } = this.attempt;
    const trace = await execution.journal?.traceOf(child);
    const misfit = execution.journal
      ? trace && findMisfit(node, trace, child.path)
      : `"${child.path}" is built differently than before the pause`;
    if (misfit) this.attempt.close(failure(flowChanged(execution.id, misfit, child.path)));
    return !this.attempt.closed;
  }

  /** Returns whether the step should still hear of the call. */
  private leave(): boolean {
    if (--this.running === 0) {
      const whenIdle = this.whenIdle;
      this.whenIdle = undefined;
      whenIdle?.();
      // A turn later, so that calls made side by side all get to open their questions.
      if (this.blockers.size > 0 && !this.attempt.closed) {
        nextTurn(() => this.running === 0 && this.blockers.size > 0 && this.attempt.close(PAUSED));
      }
    }
    return !this.attempt.closed;
  }
}

/** Whether dropping this record would lose or repeat something. */
function holdsWork(frame: Frame): boolean {
  return frame
    .subtree()
    .some(({ ended, position, note }) => ended || position > 0 || note?.begun || note?.paused);
}
