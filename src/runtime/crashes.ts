import { FlowError } from "../core/errors.js";
import type { Execution } from "../engine/execution.js";
import type { Frame } from "../engine/frame.js";

const MOST_DEATHS = 5;

/** The frames that were running when the chain was last stored, parents first. */
function inFlight(top: Frame | undefined): Frame[] {
  return (top?.subtree() ?? []).filter(({ ended, note }) => !ended && !note?.wait && !note?.paused);
}

/** The step that most processes in a row have died in, counting the chain's last one. */
export function worstStep({ root }: Execution): { frame: Frame | undefined; deaths: number } {
  let worst = { frame: root, deaths: 1 };
  for (const frame of inFlight(root)) {
    const deaths = (frame.note?.crashes ?? 0) + 1;
    if (deaths > worst.deaths) worst = { frame, deaths };
  }
  return worst;
}

/** Whether a step that a process died in has yet to finish, fail or pause. */
export function isUnderSuspicion({ root }: Execution): boolean {
  return inFlight(root).some(({ note }) => note?.crashes);
}

/**
 * Counts the death of the chain's last process against the steps that were in flight, and returns
 * the error to stop the chain with if there have been too many. `takeovers` is the store's count,
 * which also covers a process that dies before it can write.
 */
export function countDeath(execution: Execution, takeovers: number): FlowError | undefined {
  const worst = worstStep(execution);
  for (const frame of inFlight(execution.root)) frame.interrupted = true;
  const deaths = Math.max(worst.deaths, takeovers);
  if (deaths < MOST_DEATHS) return undefined;
  const path = inFlight(worst.frame).at(-1)?.path;
  const message =
    `The process running this chain died, or could not write, ${deaths} times in a row` +
    `${path ? ` in "${path}"` : ""}. Fix the cause, then retry().`;
  return new FlowError("CRASH_LOOP", message, { path });
}
