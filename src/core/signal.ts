interface Watchers {
  callbacks: Set<() => void>;
  listener: () => void;
}

const watched = new WeakMap<AbortSignal, Watchers>();

/**
 * Calls `callback` when `signal` aborts, and returns a way to stop. All watchers of a signal share
 * one listener, so any number of runs can use it without a leak warning.
 */
export function watchSignal(signal: AbortSignal, callback: () => void): () => void {
  let watchers = watched.get(signal);
  if (!watchers) {
    const callbacks = new Set<() => void>();
    const listener = (): void => {
      for (const each of [...callbacks]) each();
    };
    watchers = { callbacks, listener };
    watched.set(signal, watchers);
  }
  const { callbacks, listener } = watchers;
  if (callbacks.size === 0) signal.addEventListener("abort", listener);
  callbacks.add(callback);
  return () => {
    if (callbacks.delete(callback) && callbacks.size === 0) {
      signal.removeEventListener("abort", listener);
    }
  };
}
