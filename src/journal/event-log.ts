import type { ChainEvent } from "../core/events.js";
import type { Codec } from "./codec.js";
import { type RawEvent, rawEventsOf } from "./events.js";
import type { Entry, Wire } from "./format.js";
import { pagesOf } from "./pages.js";
import type { Store } from "./store.js";
import { referencesOf, Values } from "./values.js";

/** Blobs are fetched several at a time, but one by one while they are this long together. */
const MOST_BLOBS = 32;
const LONG = 2 ** 20;

function wiresOf({ fields }: RawEvent): Wire[] {
  return Object.values(fields);
}

/** Reads a stored chain's events in order, and remembers how far it has come. */
export class EventLog {
  private blobsAtOnce = 1;

  constructor(
    private readonly store: Store,
    private readonly chainId: string,
    private readonly codec: Codec,
    /** The last `seq` read. */
    private after: number,
    /** A journal position with no unread event at or before it. Found by search if unknown. */
    private position?: number,
  ) {}

  /** The events in the first `entries` entries that have not been read yet. */
  async *read(
    entries: number,
    wanted?: (event: RawEvent) => boolean,
    onEntry?: (entry: Entry) => void,
  ): AsyncIterable<ChainEvent> {
    this.position ??= await this.seek(entries);
    for await (const page of pagesOf(this.store, this.chainId, this.position, entries)) {
      if (onEntry) for (const entry of page) onEntry(entry);
      const raw = page
        .flatMap(rawEventsOf)
        .filter((e) => e.seq > this.after && (wanted?.(e) ?? true));
      for (let start = 0; start < raw.length; ) {
        const batch = this.batchFrom(raw, start);
        start += batch.length;
        for (const event of await this.decoder(batch)) {
          this.after = event.seq;
          yield event;
        }
      }
      this.position += page.length;
    }
  }

  private batchFrom(raw: readonly RawEvent[], start: number): RawEvent[] {
    const blobs = new Set<number>();
    let end = start;
    for (; end < raw.length; end++) {
      for (const id of wiresOf(raw[end] as RawEvent).flatMap(referencesOf)) blobs.add(id);
      if (blobs.size > this.blobsAtOnce && end > start) break;
    }
    return raw.slice(start, end);
  }

  /** Fetches what the events need. Each is decoded only as it is taken, since each gets a copy. */
  private async decoder(raw: readonly RawEvent[]): Promise<Iterable<ChainEvent>> {
    const { store, chainId } = this;
    let size = 0;
    const read = await new Values(this.codec).reader(raw.flatMap(wiresOf), async (ids) => {
      const blobs = await store.blobs(chainId, ids);
      for (const [, body] of blobs) size += body.length;
      return blobs;
    });
    this.blobsAtOnce = size > LONG ? 1 : Math.min(this.blobsAtOnce * 2, MOST_BLOBS);
    return (function* () {
      for (const { seq, type, path, at, fields } of raw) {
        const event: Record<string, unknown> = { seq, type, chainId, path, at };
        for (const [key, wire] of Object.entries(fields)) event[key] = read(wire);
        yield event as unknown as ChainEvent;
      }
    })();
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
