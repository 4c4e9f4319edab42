import { waitAtMost } from "../core/promises.js";
import { watchSignal } from "../core/signal.js";

/** Proxies commonly drop a connection after 30 s or more of silence. */
const HEARTBEAT_MS = 15_000;
const COMMENT = ":\n\n";

/** One event. JSON has no line breaks, so no text in it can start another field. */
export function frame(data: unknown, id?: number): string {
  return `${id === undefined ? "" : `id: ${id}\n`}data: ${JSON.stringify(data)}\n\n`;
}

/**
 * Server-sent events that are read from `frames` only as the client takes them, so a slow client
 * costs one page of the journal. Any of `ends` aborts the signal given to `frames`.
 */
export function eventStream(
  frames: (signal: AbortSignal) => AsyncIterable<string>,
  ends: readonly AbortSignal[],
  report: (error: unknown) => void,
): Response {
  const encoder = new TextEncoder();
  const stop = new AbortController();
  const source = frames(stop.signal)[Symbol.asyncIterator]();
  let unwatch: (() => void)[] | undefined;
  let next: Promise<void> | undefined;
  let taken: IteratorResult<string> | undefined;
  let cancelled = false;

  const release = (): void => {
    stop.abort();
    for (const each of unwatch ?? []) each();
  };
  const take = async (): Promise<void> => {
    try {
      taken = await source.next();
    } catch (error) {
      // The client sees the stream end, and reconnects from the last id it has.
      if (!stop.signal.aborted) report(error);
      taken = { done: true, value: undefined };
    }
  };

  const body = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        if (!unwatch) {
          unwatch = ends.map((signal) => watchSignal(signal, release));
          if (ends.some(({ aborted }) => aborted)) release();
          // Some servers hold the headers back until there is a body.
          return controller.enqueue(encoder.encode(COMMENT));
        }
        next ??= take();
        await waitAtMost(HEARTBEAT_MS, next);
        if (cancelled) return;
        const result = taken;
        if (result) next = taken = undefined;
        if (!result?.done) return controller.enqueue(encoder.encode(result?.value ?? COMMENT));
        release();
        controller.close();
      },
      async cancel() {
        cancelled = true;
        release();
        await source.return?.().catch(report);
      },
    },
    { highWaterMark: 0 },
  );
  const headers = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-store, no-transform",
    "X-Accel-Buffering": "no",
  };
  return new Response(body, { headers });
}
