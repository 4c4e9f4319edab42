import { deferred } from "../core/promises.js";
import { watchSignal } from "../core/signal.js";
import { isFinal } from "../core/status.js";
import type { ChainEvent, EventsOptions } from "../engine/events.js";
import { Codec } from "../engine/journal/codec.js";
import { EventLog } from "../engine/journal/event-log.js";
import type { ChainHead } from "../engine/store.js";
import { POLL_MS } from "./changes.js";
import type { Driver } from "./driver.js";

/** A server may have hundreds of followers of paused chains, so one that hears nothing slows down. */
const IDLE = { afterMisses: 20, pollMs: 500 };

/** Reads a chain's events from the store, a page at a time and only as fast as they are taken. */
export async function* storedEvents(
  driver: Driver,
  id: string,
  { after = 0, follow, signal }: EventsOptions,
): AsyncIterable<ChainEvent> {
  const log = new EventLog(driver.store, id, new Codec(driver.options.classes), after);
  let interrupt = deferred();
  const unwatch = signal && watchSignal(signal, () => interrupt.resolve());
  let head: ChainHead | undefined;
  let read = 0;
  let misses = 0;
  const look = async (): Promise<boolean> => {
    head = await driver.store.head(id);
    return !follow || (head ? head.entries > read : read > 0);
  };
  try {
    driver.checkOpen();
    await driver.active.get(id)?.journal.commit();
    while (!signal?.aborted && !driver.closed) {
      interrupt = deferred();
      const pollMs = misses++ < IDLE.afterMisses ? POLL_MS : IDLE.pollMs;
      if (!(await driver.changes.lookOrWait(id, look, interrupt.promise, pollMs))) continue;
      misses = 0;
      if (!head) return;
      read = head.entries;
      for await (const event of log.read(read)) {
        if (signal?.aborted) return;
        yield event;
      }
      if (!follow || isFinal(head.status)) return;
    }
  } finally {
    unwatch?.();
  }
}
