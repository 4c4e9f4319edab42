import type { Clock } from "../core/clock.js";
import type { FlowError } from "../core/errors.js";
import { randomId } from "../core/ids.js";
import { ChainStatus, isFinal } from "../core/status.js";
import { type Budget, NO_USAGE, type Usage } from "../core/usage.js";
import type { Chain } from "./chain/chain.js";
import { callListener, type Listener } from "./chain/listeners.js";
import type { ChainEvent, EventType, FieldsOf } from "./events.js";
import { Frame } from "./frame.js";
import type { Journal } from "./journal/journal.js";
import { Memory } from "./memory.js";
import { labelOf, listenersOf, type Node } from "./node.js";
import { failed, halted } from "./outcome.js";
import { clockOf, type Limits, limitsOf, type Settings } from "./settings.js";
import type { Stream } from "./stream.js";
import { Waits } from "./waits.js";

/** How long a cancel waits for steps to heed their signal before it abandons them. */
const CANCEL_GRACE_MS = 1000;

export type Hearer = (event: ChainEvent) => void;

/**
 * The state of one chain, and the one place that runs it. With a journal every change is also
 * stored; without one, values pass by reference and nothing else differs.
 */
export class Execution {
  readonly clock: Clock;
  readonly limits: Limits;
  status = ChainStatus.READY;
  input: unknown = undefined;
  root: Frame | undefined = undefined;
  /** Absent in a process that lacks the flow's code, which can still answer, watch and cancel. */
  node: Node | undefined = undefined;
  journal: Journal | undefined = undefined;
  /** The handle that listeners inside the flow receive. */
  owner: Chain | undefined = undefined;
  stream: Stream | undefined = undefined;
  /** Called when a deadline has passed. */
  onDue: (() => void) | undefined = undefined;
  /** There is something to do: `advance` should be called. */
  wanted = false;
  /** The process is shutting down, so no further top-level step starts. */
  suspended = false;
  /** Some work was left for another process to do. */
  unfinished = false;
  seq = 0;
  /** Custom events of a chain in memory, for steps that perceive them. */
  customEvents: ChainEvent<"custom">[] | undefined = undefined;

  private hearers: Hearer[] | undefined = undefined;
  private adopted: Set<Listener> | undefined = undefined;
  private undelivered: ChainEvent[] | undefined = undefined;
  private grace: ReturnType<typeof setTimeout> | undefined = undefined;
  private walking = false;
  private ownMemory: Memory | undefined = undefined;
  private ownWaits: Waits | undefined = undefined;
  private ownRetrying: Map<Frame, number> | undefined = undefined;
  private ownFacts: Map<string, unknown> | undefined = undefined;

  constructor(
    private ownId: string | undefined,
    readonly settings: Settings,
  ) {
    this.clock = clockOf(settings);
    this.limits = limitsOf(settings);
  }

  // Most runs need none of these five, so they are made on first use.
  get id(): string {
    this.ownId ??= randomId();
    return this.ownId;
  }

  get memory(): Memory {
    this.ownMemory ??= new Memory(this);
    return this.ownMemory;
  }

  get waits(): Waits {
    this.ownWaits ??= new Waits(this);
    return this.ownWaits;
  }

  /** The steps that are waiting out a retry delay, with the time at which each ends. */
  get retrying(): Map<Frame, number> {
    this.ownRetrying ??= new Map();
    return this.ownRetrying;
  }

  /** Stored values that belong to the chain as a whole. */
  get facts(): Map<string, unknown> {
    this.ownFacts ??= new Map();
    return this.ownFacts;
  }

  get error(): FlowError | undefined {
    return this.ownFacts?.get("error") as FlowError | undefined;
  }

  get failures(): number {
    return (this.facts.get("failures") as number | undefined) ?? 0;
  }

  get usage(): Usage {
    return (this.facts.get("usage") as Usage | undefined) ?? NO_USAGE;
  }

  get budget(): Budget | undefined {
    return this.facts.get("budget") as Budget | undefined;
  }

  get result(): unknown {
    if (this.status !== ChainStatus.FINISHED_NORMAL) return undefined;
    const outcome = this.root?.outcome;
    return halted(outcome) && "value" in outcome ? outcome.value : outcome;
  }

  /** Whether an event would reach anyone. Hot paths check it before they build one. */
  get observed(): boolean {
    return this.hearers !== undefined || this.journal !== undefined;
  }

  /** `undefined` deletes the fact. */
  setFact(key: string, value: unknown): void {
    if (value === undefined) this.facts.delete(key);
    else this.facts.set(key, value);
    this.journal?.noted(key, value);
  }

  /** Takes a value from user code. When stored, the engine holds a copy that nobody can change. */
  keep<T>(value: T, what: string, limit: keyof Limits = "valueSize"): T {
    return this.journal ? this.journal.values.keep(value, what, limit, this.limits[limit]) : value;
  }

  /** Hands a kept value to user code. */
  lend<T>(value: T): T {
    return this.journal ? this.journal.values.copy(value) : value;
  }

  supplied(key: string): void {
    this.ownWaits?.supplied(key);
  }

  listen(hearer: Hearer): void {
    if (!this.hearers?.includes(hearer)) this.hearers = [...(this.hearers ?? []), hearer];
  }

  /** Lets the steps of `node` that have an `onEvent` hear the chain. */
  adopt(node: Node): void {
    for (const listener of listenersOf(node)) {
      this.adopted ??= new Set();
      if (this.adopted.has(listener)) continue;
      this.adopted.add(listener);
      this.listen((event) => callListener(this.settings, listener, event, this.owner as Chain));
    }
  }

  /** Values in `fields` must be kept ones. A stored chain's listeners hear it once it is committed. */
  publish<T extends EventType>(type: T, path: string, fields: FieldsOf<T>): void {
    if (!this.observed && type !== "custom") return;
    const at = this.clock.now();
    const event = { seq: ++this.seq, type, chainId: this.id, path, at, ...fields } as ChainEvent;
    if (this.journal) return void this.journal.published(event);
    if (event.type === "custom") {
      this.customEvents ??= [];
      this.customEvents.push(event);
    }
    this.deliver([event]);
  }

  deliver(kept: ChainEvent[]): void {
    if (!this.hearers) return;
    const values = this.journal?.values;
    const events = values ? kept.map((event) => values.copyFields(event)) : kept;
    // A listener may cause an event. Queueing it keeps every listener's view in order.
    if (this.undelivered) return void this.undelivered.push(...events);
    this.undelivered = events;
    for (const next of this.undelivered) for (const hear of this.hearers) hear(next);
    this.undelivered = undefined;
  }

  use(node: Node): void {
    this.node = node;
    this.adopt(node);
  }

  /** Runs what can run, and resolves with the status settled. Never rejects. */
  async advance(): Promise<void> {
    const leave = this.clock.attend?.(this);
    while (this.wanted) {
      this.wanted = false;
      const { node } = this;
      if (this.error || isFinal(this.status)) break;
      if (!node) {
        this.unfinished = true;
        break;
      }
      this.setStatus(ChainStatus.START);
      const root = this.root ?? this.plant(node);
      this.walking = true;
      await new Promise((resolve) => root.begin(node, this.input, resolve));
      this.walking = false;
      if (failed(root.outcome) && !this.error) this.fail(root.outcome.value);
    }
    if (this.grace) clearTimeout(this.grace);
    this.setStatus(this.restingStatus());
    this.ownWaits?.setAlarm(this.journal ? undefined : this.ownWaits.nextDeadline);
    leave?.();
  }

  fail(error: FlowError): void {
    this.setFact("error", error);
    this.setFact("failures", this.failures + 1);
    this.root?.abort(error);
  }

  cancel(error: FlowError): void {
    const { root } = this;
    if (this.error?.code === "CANCELLED" || (root?.ended && !failed(root.outcome))) return;
    this.setFact("error", error);
    this.wanted = true;
    root?.abort(error);
    this.stream?.release();
    if (this.walking) this.grace = setTimeout(() => root?.abort(error, true), CANCEL_GRACE_MS);
  }

  /** Abandons the running steps, whose chain another process will go on with. */
  abandon(reason: FlowError): void {
    this.suspended = this.unfinished = true;
    this.ownWaits?.setAlarm(undefined);
    this.root?.abort(reason, true);
  }

  private plant(node: Node): Frame {
    this.root = new Frame(this, undefined, node.kind, labelOf(node));
    this.journal?.opened(this.root);
    return this.root;
  }

  private restingStatus(): ChainStatus {
    const { error } = this;
    if (error)
      return error.code === "CANCELLED" ? ChainStatus.FINISHED_ABNORMAL : ChainStatus.ERROR;
    if (this.root?.ended && !failed(this.root.outcome)) return ChainStatus.FINISHED_NORMAL;
    if (this.unfinished) return ChainStatus.START;
    return this.waits.hasRequest ? ChainStatus.PAUSE_FOR_INPUT : ChainStatus.PAUSE_FOR_WAKE_UP;
  }

  private setStatus(status: ChainStatus): void {
    if (status === this.status) return;
    this.status = status;
    this.publish("chain.status", "", { status });
  }
}
