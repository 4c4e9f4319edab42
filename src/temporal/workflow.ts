// Temporal bundles this file and replays it in a sandbox. Open workflows outlive a release, so a
// change to the order of its commands needs `patched()`.
import {
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import { type Activities, SIGNAL } from "./protocol.js";

/** Short histories are cheap to replay on a worker that has not seen the chain before. */
const LONGEST_HISTORY = 200;
/** A process that does not use Temporal may end a chain, and its workflow must find out some day. */
const LONGEST_WAIT_MS = 7 * 86_400_000;

const { driveChain } = proxyActivities<Activities>({
  // Steps have their own timeouts. A dead worker is found by its missing heartbeats.
  startToCloseTimeout: "365 days",
  heartbeatTimeout: "6s",
  retry: { initialInterval: "500ms", maximumInterval: "15s" },
});

/** One chain's life: drive it until it rests, then wait for its next timer or a signal. */
export async function batonflowChain(chainId: string): Promise<void> {
  let notified = false;
  setHandler(defineSignal(SIGNAL), () => {
    notified = true;
  });
  for (;;) {
    notified = false;
    const { ended, dueIn = LONGEST_WAIT_MS } = await driveChain(chainId);
    // After the end, a signal may be for a new chain that has the id of a pruned one.
    if (ended && !notified) return;
    if (!notified && dueIn > 0) await condition(() => notified, Math.min(dueIn, LONGEST_WAIT_MS));
    // A run begins by driving the chain, so no signal is lost between two runs.
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    if (historyLength > LONGEST_HISTORY || continueAsNewSuggested) await continueAsNew(chainId);
  }
}
