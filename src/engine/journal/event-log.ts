import type { ChainEvent } from "../events.js";
import type { Store } from "../store.js";
import type { Codec } from "./codec.js";
import { type Entry, pagesOf, type RawEvent, rawEventsOf } from "./format.js";
import { Values } from "./values.js";

/** Large values are fetched for this many events at a time. */
const BATCH = 100;

/** Reads a stored chain's events in order, and remembers how far it has come. */
export class EventLog {
  constructor(
    private readonly store: Store,
    private readonly chainId: string,
    private readonly codec: Codec,
    /** The last `seq` read. */
    public after: number,
    /** A journal position with no unread event at or before it. Found by search if unknown. */
    private position?: number,
  ) {}

  /** The events in the first `entries` entries that have not been read yet. */
  async *read(entries: number, wanted?: (event: RawEvent) => boolean): AsyncIterable<ChainEvent> {
    this.position ??= await this.seek(entries);
    for await (const page of pagesOf(this.store, this.chainId, this.position, entries)) {
      const raw = page
        .flatMap(rawEventsOf)
        .filter((e) => e.seq > this.after && (wanted?.(e) ?? true));
      for (let start = 0; start < raw.length; start += BATCH) {
        for (const event of await this.decode(raw.slice(start, start + BATCH))) {
          this.after = event.seq;
          yield event;
        }
      }
      this.position += page.length;
    }
  }

  private async decode(raw: RawEvent[]): Promise<ChainEvent[]> {
    const { store, chainId } = this;
    const wires = raw.flatMap(({ fields }) => Object.values(fields));
    const read = await new Values(this.codec).reader(wires, (ids) => store.blobs(chainId, ids));
    return raw.map(({ seq, type, path, at, fields }) => {
      const event: Record<string, unknown> = { seq, type, chainId, path, at };
      for (const [key, wire] of Object.entries(fields)) event[key] = read(wire);
      return event as unknown as ChainEvent;
    });
  }

  private async seek(entries: number): Promise<number> {
    let low = 0;
    let high = this.after > 0 ? entries : 0;
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      const [text] = await this.store.entries(this.chainId, middle - 1, 1);
      if (text !== undefined && (JSON.parse(text) as Entry)[0] <= this.after) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}
