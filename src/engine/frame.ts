import { FlowError } from "../core/errors.js";
import type { Usage } from "../core/usage.js";
import type { Execution } from "./execution.js";
import type { Node, Slot } from "./node.js";
import { ABORTED, failed, failure, halted } from "./outcome.js";
import type { Attempt } from "./step/attempt.js";
import type { Stream } from "./stream.js";
import type { Tally } from "./tally.js";
import type { Wait } from "./waits.js";

/** The small facts a frame keeps besides its values. Stored as JSON, so renaming one is a migration. */
export interface Note {
  /** A step is not entered again until something it waits for arrives. */
  paused?: boolean;
  attempt?: number;
  /** When that attempt may start, and what the retry policy has to remember. */
  retry?: { at: number; state?: unknown };
  /** How many processes in a row have died while this step was running. */
  crashes?: number;
  /** An `atMostOnce` step has begun, and how it ended is not known. */
  begun?: boolean;
  /** How many events of each name this attempt has emitted. */
  emitted?: Tally;
  /** The streamed reply; `pieces` is set while a pause holds it open. */
  reply?: { id: string; pieces?: number; replaces?: string };
  /** A child has streamed on this step's behalf. */
  spoken?: boolean;
  /** Where the events that this step perceives end. */
  horizon?: [seq: number, entry: number];
  usage?: Usage;
  /** A person gave this node's output, which is in `value`. */
  given?: boolean;
  /** The next retry forgets this record. */
  stale?: boolean;
  /** The structure of a flow given to `ctx.run`. */
  fingerprint?: string;
  wait?: Wait;
  /** A wait's place among those of its step that have ended. */
  arrived?: number;
  /** A call's place in the order in which its step was given results. */
  delivered?: number;
  /** The memory keys whose pending writes in the calling step this call has committed. */
  took?: Tally;
  /** A chain builder has copied its input into memory. */
  seeded?: boolean;
  /** The constructor's own. */
  state?: unknown;
}

/** What is at work in a frame and has to hear of aborts, or of a child that can go on. */
export interface Occupant {
  onAbort?(reason: FlowError, force: boolean): void;
  onWake?(child: Frame): void;
}

/** Nested frames start on one call stack, so the stack is left at this interval. */
const LEVELS_PER_STACK = 128;

/**
 * One execution of a node. Frames form the tree of what is live: a frame that ends drops its
 * children, so the tree never grows with history.
 */
export class Frame {
  // What the journal stores.
  id = 0;
  ended = false;
  outcome: unknown = undefined;
  /** How far a constructor has come, and the value it carries there. */
  position = 0;
  value: unknown = undefined;
  /** The input of a `ctx.run`, kept to check that a replay asks for the same. */
  argument: unknown = undefined;
  note: Note | undefined = undefined;
  children: Frame[] | undefined = undefined;

  // What lasts only while a process runs it.
  node: Node | undefined = undefined;
  /** Why it was told to stop. */
  reason: FlowError | undefined = undefined;
  /** Something it waits for has arrived since it last started. */
  woken = false;
  /** The chain's last process died while it was running, and it has not started again since. */
  interrupted = false;
  occupant: Occupant | undefined = undefined;
  /** Told once of its next outcome, even a pause. For tracing. */
  onSettle: ((outcome: unknown) => void) | undefined = undefined;
  /** Receives what is streamed below it, in place of the chain's readers. */
  capture: Stream | undefined = undefined;
  /** The nearest step at work: this frame's own, or one above it. */
  attempt: Attempt | undefined = undefined;
  /** It is part of a chain builder, and not just run by one of its steps. */
  savesOutputs = false;
  readonly depth: number;
  private input: unknown = undefined;
  private done: ((outcome: unknown) => void) | undefined = undefined;
  private recorded: Map<string, Frame> | undefined = undefined;
  private knownPath: string | undefined = undefined;

  constructor(
    readonly execution: Execution,
    readonly parent: Frame | undefined,
    readonly kind: string,
    readonly key: string,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
    if (parent?.children) parent.children.push(this);
    else if (parent) parent.children = [this];
  }

  get path(): string {
    this.knownPath ??= this.parent ? `${this.parent.path}/${this.key}` : this.key;
    return this.knownPath;
  }

  /** The child under `key` that was there when this frame last started. */
  find(key: string): Frame | undefined {
    return this.recorded?.get(key);
  }

  /** The recorded child under `key`, or a new one. */
  child(key: string, kind: string): Frame {
    return this.find(key) ?? this.add(key, kind);
  }

  add(key: string, kind: string): Frame {
    const child = new Frame(this.execution, this, kind, key);
    this.execution.journal?.opened(child);
    return child;
  }

  /** Runs a child, or takes its recorded outcome. `prefix` tells repeats of one slot apart. */
  run(slot: Slot, input: unknown, prefix?: string): Promise<unknown> {
    const child = this.child(prefix ? prefix + slot.key : slot.key, slot.node.kind);
    return new Promise((resolve) => child.begin(slot.node, input, resolve));
  }

  /** Calls `done` with an output or a halt, at once if it is already known. */
  begin(node: Node, input: unknown, done: (outcome: unknown) => void): void {
    if (this.ended) return void done(this.outcome);
    this.reason = this.parent?.reason;
    if (this.reason) return void done(ABORTED);
    this.node = node;
    this.input = input;
    this.done = done;
    const { parent } = this;
    this.capture ??= parent?.capture;
    this.savesOutputs = node.savesOutputs ?? Boolean(parent?.savesOutputs && parent.node?.slots);
    if (this.depth > this.execution.limits.depth) this.settle(failure(this.tooDeep()));
    else if (node.slots && this.note?.given) this.settle(this.value);
    else if ((this.depth + 1) % LEVELS_PER_STACK === 0) queueMicrotask(() => this.start());
    else this.start();
  }

  /** Enters the node from its top. */
  start(): void {
    this.woken = false;
    this.occupant = undefined;
    this.attempt = this.parent?.attempt;
    this.recorded = this.children && new Map(this.children.map((child) => [child.key, child]));
    if (this.reason) this.settle(ABORTED);
    else (this.node as Node).start(this, this.input);
  }

  settle(outcome: unknown): void {
    if (!halted(outcome) || (outcome.kind !== "paused" && outcome.kind !== "aborted")) {
      this.end(outcome);
    } else if (outcome.kind === "paused" && (this.woken || this.reason)) {
      return void this.start();
    }
    const { done, onSettle } = this;
    this.onSettle = undefined;
    onSettle?.(outcome);
    this.done = this.input = this.occupant = this.attempt = this.recorded = undefined;
    done?.(outcome);
  }

  /** Records an outcome. A failure keeps its children, since a retry goes on from them. */
  end(outcome: unknown): void {
    this.ended = true;
    this.outcome = outcome;
    if (failed(outcome)) this.abortChildren(outcome.value);
    else {
      this.value = undefined;
      if (this.children) this.dropChildren();
    }
    this.execution.journal?.changed(this);
  }

  /** Moves a constructor on: the children so far are finished with, and `value` replaces them. */
  advance(position: number, value: unknown): void {
    this.position = position;
    this.dropChildren();
    this.carry(value);
  }

  /** Replaces the value that a constructor carries, and keeps its children. */
  carry(value: unknown): void {
    this.value = value;
    this.execution.journal?.changed(this);
  }

  mark(note: Note): void {
    this.note = { ...this.note, ...note };
    this.execution.journal?.changed(this);
  }

  /** Tells all that runs here to stop, and withdraws what it waits for. `force` does not wait. */
  abort(reason: FlowError, force = false): void {
    if (this.ended) return;
    if (this.note?.wait) return void this.execution.waits.withdraw(this);
    if (this.note?.paused) this.mark({ paused: undefined });
    if (this.done) this.reason ??= reason;
    const occupant = this.occupant;
    this.abortChildren(reason, force);
    if (this.occupant === occupant) occupant?.onAbort?.(reason, force);
  }

  abortChildren(reason: FlowError, force = false): void {
    for (const child of this.children?.slice() ?? []) child.abort(reason, force);
  }

  /** Something this frame waits for has arrived: has the nearest running ancestor come back to it. */
  wake(from?: Frame): void {
    if (this.note?.paused) this.mark({ paused: undefined });
    if (from && this.occupant?.onWake) return void this.occupant.onWake(from);
    this.woken = true;
    if (this.done) return;
    if (this.parent) this.parent.wake(this);
    else this.execution.wanted = true;
  }

  /** Clears the failures here and below, keeping what finished and what was answered. */
  reopen(): void {
    this.ended = false;
    this.outcome = undefined;
    const reply = this.note?.reply && { id: this.note.reply.id };
    this.mark({
      attempt: undefined,
      retry: undefined,
      crashes: undefined,
      emitted: undefined,
      paused: undefined,
      delivered: undefined,
      reply,
    });
    for (const child of this.children?.slice() ?? []) {
      if (child.note?.stale) child.remove(true);
      else if (failed(child.outcome)) child.reopen();
    }
  }

  /** Leaves the tree. With `forget`, a deploy check no longer counts it as work done. */
  remove(forget = false): void {
    const parent = this.parent as Frame;
    parent.children = parent.children?.filter((child) => child !== this);
    parent.recorded?.delete(this.key);
    this.drop(forget);
  }

  /** This frame and all below it, parents first. */
  subtree(): Frame[] {
    const frames: Frame[] = [this];
    for (const frame of frames) for (const child of frame.children ?? []) frames.push(child);
    return frames;
  }

  private dropChildren(): void {
    const children = this.children;
    this.children = this.recorded = undefined;
    if (children) for (const child of children) child.drop(false);
  }

  private drop(forget: boolean): void {
    if (this.children) this.dropChildren();
    if (this.note?.wait) this.execution.waits.withdraw(this);
    this.execution.journal?.dropped(this, forget);
  }

  private tooDeep(): FlowError {
    return new FlowError(
      "LIMIT_EXCEEDED",
      `The flow is nested more than ${this.execution.limits.depth} levels deep. ` +
        "Look for endless recursion, or raise limits.depth.",
      { path: this.path },
    );
  }
}
