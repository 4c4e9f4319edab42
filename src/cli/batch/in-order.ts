import { ignore } from "../../core/promises.js";

/** Runs at most `size` pieces of work at once, first come first served. */
export function limiter(size: number): <T>(work: () => Promise<T>) => Promise<T> {
  const waiting: (() => void)[] = [];
  let free = size;
  return async (work) => {
    if (free > 0) free--;
    else await new Promise<void>((turn) => waiting.push(turn));
    try {
      return await work();
    } finally {
      const next = waiting.shift();
      if (next) next();
      else free++;
    }
  };
}

/** Starts `work` on up to `ahead` items beyond the oldest unfinished one, and yields in order. */
export async function* inOrder<T, R>(
  items: AsyncIterable<T>,
  ahead: number,
  work: (item: T) => Promise<R>,
): AsyncGenerator<R> {
  const pending: Promise<R>[] = [];
  for await (const item of items) {
    const result = work(item);
    // A failure is thrown when its turn comes.
    result.catch(ignore);
    if (pending.push(result) > ahead) yield await (pending.shift() as Promise<R>);
  }
  for (const result of pending) yield await result;
}
