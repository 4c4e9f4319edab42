import type { Clock } from "../core/clock.js";
import type { ChainEvent, EventType, FieldsOf } from "../core/events.js";
import type { Horizon } from "./marks.js";
import type { Recorder } from "./recorder.js";

export type Subscriber = (event: ChainEvent) => void;

interface Source {
  readonly id: string;
  readonly clock: Clock;
  readonly recorder: Recorder | undefined;
}

/** Numbers a chain's events, and hands them to its subscribers in order. */
export class EventBus {
  private last = 0;
  private subscribers: Subscriber[] | undefined = undefined;
  private undelivered: ChainEvent[] | undefined = undefined;
  /** Kept for steps that perceive them, when there is no recorder to ask. */
  private custom: ChainEvent<"custom">[] | undefined = undefined;

  constructor(private readonly chain: Source) {}

  /** The `seq` of the latest event. */
  get seq(): number {
    return this.last;
  }

  /** Whether an event would reach anyone. Hot paths check it before they build one. */
  get isObserved(): boolean {
    return this.subscribers !== undefined || this.chain.recorder !== undefined;
  }

  restore(seq: number): void {
    this.last = seq;
  }

  subscribe(subscriber: Subscriber): void {
    const { subscribers = [] } = this;
    if (!subscribers.includes(subscriber)) this.subscribers = [...subscribers, subscriber];
  }

  /** The values in `fields` must be kept ones. */
  publish<T extends EventType>(type: T, path: string, fields: FieldsOf<T>): void {
    if (!this.isObserved && type !== "custom") return;
    const { id: chainId, clock, recorder } = this.chain;
    const event = {
      seq: ++this.last,
      type,
      chainId,
      path,
      at: clock.now(),
      ...fields,
    } as ChainEvent;
    if (recorder) return void recorder.published(event);
    if (event.type === "custom") {
      this.custom ??= [];
      this.custom.push(event);
    }
    this.deliver([event]);
  }

  deliver(kept: ChainEvent[]): void {
    if (!this.subscribers) return;
    const { recorder } = this.chain;
    const events = recorder ? kept.map((event) => lendFields(recorder, event)) : kept;
    // A subscriber may cause an event. Queueing it keeps every subscriber's view in order.
    if (this.undelivered) {
      for (const event of events) this.undelivered.push(event);
      return;
    }
    this.undelivered = events;
    for (const next of this.undelivered) for (const tell of this.subscribers) tell(next);
    this.undelivered = undefined;
  }

  /** The custom events after `from`, up to the `seq` `until`. */
  async customEvents(from: Horizon, until: number): Promise<ChainEvent<"custom">[]> {
    if (this.chain.recorder) return this.chain.recorder.customEvents(from, until);
    const { custom = [] } = this;
    const first = custom.findLastIndex(({ seq }) => seq <= from[0]) + 1;
    return custom.slice(first).filter(({ seq }) => seq <= until);
  }
}

function lendFields<T extends object>(recorder: Recorder, record: T): T {
  const copy = { ...record };
  for (const key in copy) copy[key] = recorder.lend(copy[key]);
  return copy;
}
