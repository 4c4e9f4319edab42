import type { AsyncLocalStorage } from "node:async_hooks";
import type { Attempt } from "../engine/index.js";

/** The inline calls whose functions are running, oldest first. */
const running = new Set<Attempt>();
const inline = new WeakSet<Attempt>();
let storage: AsyncLocalStorage<Attempt> | null | undefined;

/** Looked up on first use, so that importing the package loads no Node module. */
function asyncStorage(): AsyncLocalStorage<Attempt> | null {
  if (storage === undefined) {
    const hooks = globalThis.process?.getBuiltinModule?.("node:async_hooks");
    storage = hooks ? new hooks.AsyncLocalStorage() : null;
  }
  return storage;
}

/**
 * Runs a function written inline in `ctx.once` or `ctx.run`, so that what it does through the outer
 * step's `ctx` counts as its own.
 */
export async function runInline(attempt: Attempt, body: () => unknown): Promise<unknown> {
  const scope = asyncStorage();
  running.add(attempt);
  inline.add(attempt);
  attempt.onClose(() => {
    running.delete(attempt);
    // While it is enabled, every promise in the process is slower on Node 20 and 22.
    if (running.size === 0) scope?.disable();
  });
  return scope ? scope.run(attempt, body) : body();
}

function isInlineIn(owner: Attempt, candidate: Attempt | undefined): boolean {
  let attempt = candidate;
  while (attempt && attempt !== owner && inline.has(attempt)) attempt = attempt.caller;
  return attempt === owner;
}

/**
 * The attempt that a use of `owner`'s `ctx` belongs to. Where the platform cannot follow async
 * calls, as in browsers, that is the newest of its inline calls that is still running.
 */
export function actingAttempt(owner: Attempt): Attempt {
  if (running.size === 0) return owner;
  const candidates = storage ? [storage.getStore()] : [...running];
  return candidates.findLast((candidate) => isInlineIn(owner, candidate)) ?? owner;
}
