import type { Store } from "../journal/index.js";
import { POLL_MS } from "./changes.js";
import type { LeasedRun } from "./leased-run.js";

const LONGEST_INTERVAL = 2 ** 31 - 1;

/**
 * Renews the leases and reads the inboxes of the chains in `held`, with one query for each however
 * many they are, and hands back those that are idle. Returns a way to stop.
 */
export function startHeartbeat(
  store: Store,
  held: ReadonlyMap<string, LeasedRun>,
  leaseMs: number,
  onError: (error: unknown) => void,
): () => void {
  const every = (ms: number, work: (runs: typeof held) => Promise<void>): (() => void) => {
    let busy = false;
    const tick = async (): Promise<void> => {
      if (busy) return;
      busy = true;
      // A copy, so that what is read for one run never reaches the next of the same chain.
      await work(new Map(held)).catch(onError);
      busy = false;
    };
    const timer = setInterval(tick, Math.min(ms, LONGEST_INTERVAL));
    return () => clearInterval(timer);
  };
  const stopRenewing = every(leaseMs / 3, async (runs) => {
    const leases = [...runs.values()].map(({ lease }) => lease);
    for (const id of await store.renew(leases, leaseMs)) runs.get(id)?.lose();
  });
  const stopReading = every(POLL_MS, async (runs) => {
    const posts = await store.inbox([...runs.keys()]);
    for (const post of posts) runs.get(post.chainId)?.receive([post]);
    for (const run of runs.values()) run.releaseIfIdle();
  });
  return () => {
    stopRenewing();
    stopReading();
  };
}
