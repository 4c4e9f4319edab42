import type { ChainEvent, EventsOptions } from "../core/events.js";
import { deferred } from "../core/promises.js";
import { watchSignal } from "../core/signal.js";
import { isFinal } from "../core/status.js";
import { type ChainHead, EventLog, type RawEvent } from "../journal/index.js";
import { POLL_MS } from "./changes.js";
import type { Leases } from "./leases.js";
import type { Storage } from "./storage.js";

/** A server may have hundreds of followers of paused chains, so one that hears nothing slows down. */
const IDLE = { afterMisses: 20, pollMs: 500 };

/** Reads a chain's events from the store, a page at a time and only as fast as they are taken. */
export async function* storedEvents(
  storage: Storage,
  leases: Leases,
  id: string,
  { after = 0, follow, signal }: EventsOptions,
  isWanted?: (event: RawEvent) => boolean,
): AsyncIterable<ChainEvent> {
  const log = new EventLog(storage.store, id, storage.codec(), after);
  let interrupt = deferred();
  const unwatch = signal && watchSignal(signal, () => interrupt.resolve());
  let head: ChainHead | undefined;
  let read = 0;
  let misses = 0;
  const look = async (): Promise<boolean> => {
    head = await storage.store.head(id);
    return !follow || (head ? head.entries > read : read > 0);
  };
  try {
    storage.checkOpen();
    await leases.runs.get(id)?.journal.commit();
    while (!signal?.aborted && !storage.isClosed) {
      interrupt = deferred();
      const pollMs = misses++ < IDLE.afterMisses ? POLL_MS : IDLE.pollMs;
      if (!(await storage.changes.lookOrWait(id, look, interrupt.promise, pollMs))) continue;
      misses = 0;
      if (!head) return;
      read = head.entries;
      for await (const event of log.read(read, isWanted)) {
        if (signal?.aborted) return;
        yield event;
      }
      if (!follow || isFinal(head.status)) return;
    }
  } finally {
    unwatch?.();
  }
}
