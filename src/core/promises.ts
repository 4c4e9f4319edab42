export interface Deferred<T = void> {
  promise: Promise<T>;
  resolve: (value: T) => void;
}

export function deferred<T = void>(): Deferred<T> {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}

export function ignore(): void {}

/** Waits for `promise`, but for no longer than `ms` of real time. Leaves no timer behind. */
export async function waitAtMost(ms: number, promise?: Promise<unknown>): Promise<void> {
  const done = deferred();
  const timer = setTimeout(done.resolve, Math.min(ms, 2 ** 31 - 1));
  const finish = (): void => done.resolve();
  promise?.then(finish, finish);
  await done.promise;
  clearTimeout(timer);
}
