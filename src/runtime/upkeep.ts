import type { Store } from "../engine/store.js";
import { POLL_MS } from "./changes.js";
import type { Drive } from "./drive.js";

const LONGEST_INTERVAL = 2 ** 31 - 1;

/**
 * Renews the leases and reads the inboxes of the chains in `active`, with one query for each however
 * many they are, and hands back those that are idle. Returns a way to stop.
 */
export function startUpkeep(
  store: Store,
  active: ReadonlyMap<string, Drive>,
  leaseMs: number,
  onError: (error: unknown) => void,
): () => void {
  const every = (ms: number, work: (drives: typeof active) => Promise<void>): (() => void) => {
    let busy = false;
    const tick = async (): Promise<void> => {
      if (busy) return;
      busy = true;
      // A copy, so that what is read for one drive never reaches the next of the same chain.
      await work(new Map(active)).catch(onError);
      busy = false;
    };
    const timer = setInterval(tick, Math.min(ms, LONGEST_INTERVAL));
    return () => clearInterval(timer);
  };
  const stopRenewing = every(leaseMs / 3, async (drives) => {
    const leases = [...drives.values()].map(({ lease }) => lease);
    for (const id of await store.renew(leases, leaseMs)) drives.get(id)?.lose();
  });
  const stopReading = every(POLL_MS, async (drives) => {
    const posts = await store.inbox([...drives.keys()]);
    for (const post of posts) drives.get(post.chainId)?.receive([post]);
    for (const drive of drives.values()) drive.releaseIfIdle();
  });
  return () => {
    stopRenewing();
    stopReading();
  };
}
