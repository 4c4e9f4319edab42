import { FlowError } from "../../core/errors.js";
import { ChainStatus } from "../../core/status.js";
import type { ChainEvent } from "../events.js";
import type { Execution } from "../execution.js";
import type { Frame } from "../frame.js";
import { halted } from "../outcome.js";
import type { InputRequest } from "../request.js";
import type { Commit, Lease, Store } from "../store.js";
import { nextTurn } from "../turn.js";
import { Batch } from "./batch.js";
import type { Codec } from "./codec.js";
import { EventLog } from "./event-log.js";
import { COMPLETE, CUT, FORGOTTEN, openingOf } from "./format.js";
import { readTraces, type Trace } from "./trace.js";
import { Values } from "./values.js";

/** Streamed pieces gather this long before they are stored, unless something else is due. */
const PIECE_DELAY_MS = 40;
const MOST_PIECES = 2000;

/**
 * Stores what an execution does. Changes gather in a batch, which is committed before the next step
 * starts, or within two turns of the event loop. Listeners hear an event only once it is committed;
 * the exception is a streamed piece, which nothing depends on.
 */
export class Journal {
  readonly values: Values;
  /** How many entries are in the store. */
  stored = 0;
  /** The status in the store. */
  status = ChainStatus.READY;
  /** Tells the chain from a later one that has its id, once it has been pruned. */
  createdAt = 0;
  lastFrame = 0;
  snapshotSize = 0;
  tailSize = 0;
  /** The store counts takeovers against this chain, which its next progress must clear. */
  takenOver = false;
  /** Why it stopped writing: a fault, or `"lost"` for a lease that another process now holds. */
  fault: unknown;
  released = false;

  private lease: Lease | undefined;
  private batch = new Batch();
  private last: Promise<void> = Promise.resolve();
  private next: Promise<void> | undefined;
  private scheduled = false;
  private timer: ReturnType<typeof setTimeout> | undefined;
  /** Events that listeners have yet to hear. */
  private unheard: ChainEvent[] = [];

  constructor(
    readonly execution: Execution,
    private readonly store: Store,
    codec: Codec,
    /** Told after each commit. */
    private readonly onCommit: () => void,
  ) {
    this.values = new Values(codec);
  }

  /** It has been driven, so it no longer shows the chain as it was loaded. */
  get begun(): boolean {
    return this.lease !== undefined;
  }

  /** The `seq` of the last event that listeners have been told of. */
  get told(): number {
    return (this.unheard[0]?.seq ?? this.execution.seq + 1) - 1;
  }

  /** A promise while pieces come faster than they are stored. */
  get backlog(): Promise<void> | undefined {
    return this.batch.events.length > MOST_PIECES ? this.commit() : undefined;
  }

  opened(frame: Frame): void {
    frame.id = ++this.lastFrame;
    this.edit().tree.push(openingOf(frame));
  }

  changed(frame: Frame): void {
    this.edit().frames.add(frame);
  }

  dropped(frame: Frame, forget: boolean): void {
    const complete = frame.ended && !halted(frame.outcome) && !frame.note?.given;
    this.edit().tree.push([frame.id, forget ? FORGOTTEN : complete ? COMPLETE : CUT]);
    this.batch.frames.delete(frame);
  }

  noted(key: string, value: unknown): void {
    this.edit().facts.push([key, value]);
  }

  remembered(key: string, value: unknown, append: boolean): void {
    const wire = JSON.stringify(this.values.toWire(value));
    this.edit().memory.push({ key: JSON.stringify(key), value: wire, append });
  }

  asked(request: InputRequest): void {
    const { id, deadline } = request;
    this.edit().opened.push({ id, deadline, data: JSON.stringify(request) });
  }

  closed(requestId: string): void {
    this.edit().closed.push(requestId);
  }

  /** The posts up to this number have been applied. */
  consumed(number: number): void {
    this.edit().read = number;
  }

  progressed(): void {
    if (this.takenOver) this.edit().progressed = true;
    this.takenOver = false;
  }

  published(event: ChainEvent): void {
    if (this.fault || this.released) return;
    if (event.type === "message.delta" && this.unheard.length === 0) {
      this.batch.events.push(event);
      this.timer ??= setTimeout(() => this.commit(), PIECE_DELAY_MS);
      this.execution.deliver([event]);
      return;
    }
    if (event.type === "chain.status") {
      this.execution.setFact("status", event.status);
      this.batch.status = event.status;
    }
    this.edit().events.push(event);
    this.unheard.push(event);
  }

  /** The changes made before the chain was first stored. */
  first(): Commit {
    this.batch.status = ChainStatus.READY;
    const commit = this.take();
    this.stored = commit.position;
    this.createdAt = commit.at;
    return commit;
  }

  /** Starts to write, under `lease`. */
  begin(lease: Lease): void {
    this.lease = lease;
  }

  /**
   * Resolves once all changes so far are stored. It never rejects: on a fault the execution has been
   * abandoned by then, and `fault` says why.
   */
  commit(durable = false): Promise<void> {
    if (durable) this.batch.durable = true;
    if (!this.next) {
      this.next = this.last.then(() => this.write());
      this.last = this.next;
    }
    return this.next;
  }

  /** Commits and gives up the lease, unless posts are waiting. With `abandon`, steps are cut off. */
  release(wakeAt: number | undefined, abandon = false): Promise<void> {
    this.batch.release = { wakeAt };
    this.batch.abandons = abandon;
    this.batch.status = this.execution.status;
    this.batch.progressed = true;
    return this.commit();
  }

  /** Stops writing for good, and abandons the running steps. */
  stop(fault: unknown): void {
    this.fault ??= fault;
    clearTimeout(this.timer);
    const message = "This process no longer drives the chain. Another will go on with it.";
    this.execution.abandon(new FlowError("CANCELLED", message));
  }

  /** The custom events with a `seq` in `(after, until]`, none of them at or before `position`. */
  async customEvents(
    position: number,
    after: number,
    until: number,
  ): Promise<ChainEvent<"custom">[]> {
    await this.commit();
    const log = new EventLog(this.store, this.execution.id, this.values.codec, after, position);
    const events: ChainEvent[] = [];
    for await (const event of log.read(this.stored, (e) => e.type === "custom" && e.seq <= until)) {
      events.push(event);
    }
    return events as ChainEvent<"custom">[];
  }

  /** All that has been entered below a live frame. Reads the whole journal. */
  async traceOf(frame: Frame): Promise<Trace | undefined> {
    await this.commit();
    return (await readTraces(this.store, this.execution.id, this.stored)).get(frame.id);
  }

  private edit(): Batch {
    this.batch.edited = true;
    if (!this.scheduled && this.lease) {
      this.scheduled = true;
      // A step takes one turn to pause. Waiting for two lets one commit hold the pause and the release.
      nextTurn(() => nextTurn(this.flush));
    }
    return this.batch;
  }

  private readonly flush = (): void => {
    this.scheduled = false;
    if (this.batch.edited) this.commit();
  };

  private take(): Commit {
    const { batch } = this;
    this.batch = new Batch();
    return batch.toCommit(this);
  }

  private async write(): Promise<void> {
    this.next = undefined;
    const { lease, batch, execution } = this;
    if (!lease || this.fault || this.released) return;
    if (!batch.edited && !batch.release && batch.events.length === 0) return;
    clearTimeout(this.timer);
    this.timer = undefined;
    try {
      const commit = this.take();
      if (batch.abandons) this.stop("lost");
      const result = await this.store.commit(lease, commit);
      if (result === "lost") return this.stop("lost");
      this.stored = commit.position;
      this.status = commit.status ?? this.status;
      this.released = result === "released";
    } catch (fault) {
      return this.stop(fault);
    }
    const committed = batch.events.at(-1)?.seq ?? 0;
    const waiting = this.unheard.findIndex(
      ({ seq, type }) => seq > committed && type !== "message.delta",
    );
    const ready = this.unheard.splice(0, waiting === -1 ? Infinity : waiting);
    execution.deliver(ready);
    this.onCommit();
  }
}
