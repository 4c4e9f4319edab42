import { sameValue, snapshotOf } from "../../core/equal.js";
import { FlowError } from "../../core/errors.js";
import { nextTurn } from "../../core/event-loop.js";
import { numbered, segment } from "../../core/path.js";
import { ignore } from "../../core/promises.js";
import type { LiveFrame } from "../live-frame.js";
import type { Wait } from "../marks.js";
import { findMisfit, flowChanged } from "../misfit.js";
import { labelOf, type Node } from "../node.js";
import { ABORTED, failed, failure, type Halt, halted, isFatal, PAUSED } from "../outcome.js";
import { fingerprintOf } from "../shape.js";
import type { Stream } from "../stream.js";
import { waitOf } from "../waits.js";
import { Delivery } from "./delivery.js";

/** What a call resolves to inside the engine when it must never return to the step. */
export const BLOCKED: unique symbol = Symbol("blocked");

const MANY_CALLS = 32;

/** The attempt that makes the calls. */
interface Caller {
  readonly isClosed: boolean;
  /** It, or a step above it, has a timeout. */
  readonly isTimed: boolean;
  onCall(child: LiveFrame): void;
  overrule(halt: Halt): void;
  close(outcome: unknown): void;
}

interface CallOptions {
  /** Tells apart calls of one name whose order can vary. */
  readonly key?: string | number | undefined;
  /** Receives what the child streams, in place of the chain's readers. */
  readonly capture?: Stream;
  /**
   * The child is a side effect of the step's own. It may finish after the step has returned, and what
   * it throws reaches the step unwrapped.
   */
  readonly isEffect?: boolean;
}

/** The recorded calls of one attempt: the children that it runs, and its waits. */
export class Calls {
  /** Recorded waits that no call of this attempt has matched yet, oldest first. */
  private readonly unclaimed: Set<LiveFrame>;
  /** The waits and paused children that calls are held at, each with the way to let its call go on. */
  private readonly blockers = new Map<LiveFrame, () => void>();
  /** Blockers that were woken while the step was about to pause. */
  private readonly woken = new Set<LiveFrame>();
  private readonly effects = new Set<LiveFrame>();
  private readonly counts = new Map<string, number>();
  private running = 0;
  /** How many of its children are running or paused. */
  private openChildren = 0;
  private readonly delivery: Delivery;
  private whenIdle: (() => void) | undefined;

  constructor(
    readonly frame: LiveFrame,
    private readonly attempt: Caller,
  ) {
    this.unclaimed = new Set(frame.children?.filter((child) => child.marks.wait));
    this.delivery = new Delivery(frame, frame.children ?? [], attempt);
  }

  get isClosed(): boolean {
    return this.attempt.isClosed;
  }

  get isRunning(): boolean {
    return this.running > 0;
  }

  /** Something that a call is held at has arrived. */
  get canGoOn(): boolean {
    return [...this.blockers.keys()].some(({ ended, woken }) => ended || woken);
  }

  get hasOpenChild(): boolean {
    return this.openChildren > 0;
  }

  /** Pausing would mean going through many calls again, and the step is free to stay for a moment. */
  get prefersToStay(): boolean {
    const { children = [], execution } = this.frame;
    return children.length >= MANY_CALLS && !execution.isWindingDown && !this.attempt.isTimed;
  }

  get unclaimedWaits(): Iterable<LiveFrame> {
    return this.unclaimed;
  }

  /** Counts `work` as in flight. The step pauses once it is blocked and nothing is in flight. */
  track<T>(work: () => Promise<T | typeof BLOCKED>): Promise<T> {
    const { attempt } = this;
    const promise = new Promise<T>((resolve, reject) => {
      if (attempt.isClosed) return;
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
    const { abortReason } = this.frame;
    if (!abortReason) return;
    // Whatever the step returns now may rest on a call that was never made.
    this.attempt.overrule(ABORTED);
    throw abortReason;
  }

  /** Every new frame of a call passes through here. */
  opened(call: LiveFrame): LiveFrame {
    if (this.running > 1 || this.blockers.size > 0) this.delivery.opened(call);
    return call;
  }

  /** Await this before giving the step the outcome of `frame`. */
  turnOf(frame: LiveFrame): Promise<void> | undefined {
    return this.delivery.turnOf(frame, this.running === 1 && this.blockers.size === 0);
  }

  /**
   * Holds a call until `blocker` is woken. Meanwhile the call is not in flight, so the step may
   * pause, and then this never resolves.
   */
  block(blocker: LiveFrame): Promise<void> {
    return new Promise((goOn) => {
      this.blockers.set(blocker, goOn);
      if (blocker.woken) this.resume(blocker);
      this.leave();
    });
  }

  claim(type: Wait["type"], signature: string): LiveFrame | undefined {
    for (const frame of this.unclaimed) {
      const wait = waitOf(frame);
      if (wait.type !== type || wait.signature !== signature) continue;
      this.unclaimed.delete(frame);
      return frame;
    }
    return undefined;
  }

  /** Makes a claimed wait free to be claimed again. */
  unclaim(wait: LiveFrame): void {
    this.unclaimed.add(wait);
  }

  /** Removes a recorded wait that the step has no more use for. */
  forget(wait: LiveFrame): void {
    this.unclaimed.delete(wait);
    wait.remove(true);
  }

  /** Closes the questions and timers that the step no longer reaches. */
  dropUnclaimed(): void {
    for (const frame of this.unclaimed) if (!frame.ended) frame.remove(true);
  }

  /** Aborts the children that are running. A step that succeeded lets its effects finish. */
  stop(outcome: unknown, then: () => void): void {
    this.whenIdle = then;
    this.delivery.close();
    const reason = new FlowError("CANCELLED", "Stopped because the step that ran it has ended.");
    for (const child of this.frame.children?.slice() ?? []) {
      if (halted(outcome) || !this.effects.has(child)) child.abort(reason);
    }
  }

  /** Runs `node` as a child, or takes its recorded outcome. */
  async run(node: Node, given: unknown, options: CallOptions): Promise<unknown> {
    const { frame } = this;
    const { execution } = frame;
    const { key } = options;
    this.checkAborted();
    const label = key === undefined ? labelOf(node) : `${labelOf(node)}[${segment(String(key))}]`;
    execution.keep(label, `The name and key of a call in step "${frame.path}"`, "eventSize");
    const input = execution.keep(given, `The input that step "${frame.path}" gave "${label}"`);
    const child = this.childFor(numbered(this.counts, label), node, input);
    if (!child) return BLOCKED;
    if (options.isEffect) this.effects.add(child);
    this.attempt.onCall(child);
    if (node.slots && !child.ended) {
      const fingerprint = fingerprintOf(node);
      const recorded = child.marks.fingerprint;
      if (recorded !== fingerprint) {
        if (recorded !== undefined && !(await this.stillFits(child, node))) return BLOCKED;
        child.mark.runsFlow(fingerprint);
      }
    }
    if (node.slots || node.onEvent) execution.adopt(node);

    return this.enter(child, input, options);
  }

  /** Lets the call that is held at `blocker` go on, if the step's other calls keep it from pausing. */
  resume(blocker: LiveFrame): void {
    const goOn = this.blockers.get(blocker);
    if (!goOn || this.attempt.isClosed) return;
    if (this.running === 0) return void this.woken.add(blocker);
    this.woken.delete(blocker);
    this.blockers.delete(blocker);
    this.running++;
    goOn();
  }

  private async enter(child: LiveFrame, input: unknown, options: CallOptions): Promise<unknown> {
    const { attempt } = this;
    const { execution } = child;
    const replayed = child.ended;
    let outcome: unknown;
    if (!replayed) this.openChildren++;
    for (;;) {
      outcome = await new Promise((resolve) => child.begin(input, resolve, options.capture));
      if (!halted(outcome) || outcome.kind !== "paused") break;
      await this.block(child);
      if (attempt.isClosed) return BLOCKED;
    }
    if (!replayed) this.openChildren--;
    if (!replayed && child.ended) {
      this.delivery.ended(child);
      if (execution.recorder) await execution.recorder.commit();
    }
    if (halted(outcome) && (!failed(outcome) || isFatal(outcome))) {
      if (outcome.kind === "aborted") this.checkAborted();
      else attempt.close(outcome);
      return BLOCKED;
    }
    await this.turnOf(child);
    if (!failed(outcome)) return execution.lend(outcome);
    const error = outcome.value;
    const own = options.isEffect && error.code === "STEP_FAILED" && error.path === child.path;
    throw own ? error.cause : error;
  }

  private childFor(key: string, node: Node, input: unknown): LiveFrame | undefined {
    const { frame } = this;
    const recorded = frame.find(key);
    if (recorded) {
      if (sameValue(recorded.argument, input)) return frame.child({ key, node });
      if (holdsWork(recorded)) return this.mismatch(recorded);
      recorded.remove(true);
    }
    const child = this.opened(frame.child({ key, node }));
    // By reference, the step could still change it, as when it adds to a list of messages.
    child.setArgument(frame.execution.recorder ? input : snapshotOf(input));
    return child;
  }

  private mismatch(child: LiveFrame): undefined {
    child.mark.wentStale();
    const message =
      `"${child.path}" was recorded with a different input than it is given now. Pass a key to ` +
      "ctx.run where the order of calls can vary, and compute values that vary inside ctx.once. " +
      "retry() drops the record and runs it with the new input.";
    this.attempt.close(failure(new FlowError("REPLAY_MISMATCH", message, { path: child.path })));
    return undefined;
  }

  /** A flow given to `ctx.run` is only known once the step runs, so it is checked here. */
  private async stillFits(child: LiveFrame, node: Node): Promise<boolean> {
    const { execution } = child;
    const trace = await execution.recorder?.traceOf(child);
    const misfit = execution.recorder
      ? trace && findMisfit(node, trace, child.path)
      : `"${child.path}" is built differently than before the pause`;
    if (misfit) this.attempt.close(failure(flowChanged(execution.id, misfit, child.path)));
    return !this.attempt.isClosed;
  }

  /** Returns whether the step should still hear of the call. */
  private leave(): boolean {
    if (--this.running === 0) {
      const whenIdle = this.whenIdle;
      this.whenIdle = undefined;
      whenIdle?.();
      // A turn later, so that calls made side by side all get to open their questions.
      if (this.blockers.size > 0 && !this.attempt.isClosed) {
        nextTurn(() => this.running === 0 && this.blockers.size > 0 && this.attempt.close(PAUSED));
      }
    }
    return !this.attempt.isClosed;
  }
}

/** Whether dropping this record would lose or repeat something. */
function holdsWork(frame: LiveFrame): boolean {
  return frame
    .subtree()
    .some(({ ended, position, marks }) => ended || position > 0 || marks.begun || marks.paused);
}
