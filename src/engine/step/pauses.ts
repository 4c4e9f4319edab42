import { systemClock } from "../../core/clock.js";
import { type Duration, toMilliseconds } from "../../core/duration.js";
import { FlowError } from "../../core/errors.js";
import { checkName, checkOptions } from "../../core/options.js";
import { type LiveFrame, openFrame } from "../live-frame.js";
import type { Wait } from "../marks.js";
import { type Arrival, waitOf } from "../waits.js";
import { BLOCKED, type Calls } from "./calls.js";

/** A step that polls would cost the square of its rounds if it paused for each sleep this short. */
const BRIEF_MS = 100;

export function isWithdrawn(frame: LiveFrame): boolean {
  return !frame.ended && waitOf(frame).withdrawn === true;
}

export function openWait(calls: Calls, recorded: LiveFrame | undefined, wait: Wait): LiveFrame {
  const frame = recorded ?? calls.opened(openFrame(calls.frame.execution, calls.frame, ""));
  calls.frame.execution.waits.add(frame, wait);
  return frame;
}

export function deadlineAfter(calls: Calls, timeout: Duration | undefined): number | undefined {
  if (timeout === undefined) return undefined;
  return calls.frame.execution.clock.now() + toMilliseconds(timeout, "timeout");
}

/** Marks the wait so that a retry waits afresh, and does not just fail again. */
export function expired(frame: LiveFrame, what: string): FlowError {
  frame.mark.wentStale();
  return new FlowError("TIMEOUT", `${what} before its deadline. retry() waits for it again.`);
}

export async function sleep(calls: Calls, until: Duration | Date): Promise<unknown> {
  calls.checkAborted();
  const time = until instanceof Date ? until.getTime() : deadlineAfter(calls, until ?? "");
  if (Number.isNaN(time)) throw new FlowError("INVALID_ARGUMENT", "ctx.sleep got an invalid Date.");
  let frame = calls.claim("sleep", "");
  const { clock } = calls.frame.execution;
  if (
    !frame &&
    clock === systemClock &&
    (time as number) - clock.now() <= BRIEF_MS &&
    calls.prefersToStay
  ) {
    await new Promise<void>((resolve) => clock.at(time as number, resolve));
    if (calls.isClosed) return BLOCKED;
    calls.checkAborted();
  }
  if (!frame || isWithdrawn(frame)) {
    const deadline = frame ? waitOf(frame).deadline : time;
    frame = openWait(calls, frame, { type: "sleep", signature: "", deadline });
  }
  if (!frame.ended) await calls.block(frame);
  await calls.turnOf(frame);
  // It has served as a child's timeout. If the step fails on that, its retry must get a new one.
  if (calls.hasOpenChild && !calls.isClosed) frame.mark.wentStale();
  return undefined;
}

export async function waitFor(
  calls: Calls,
  name: string,
  options: { timeout?: Duration },
): Promise<unknown> {
  calls.checkAborted();
  checkName("The name given to ctx.waitFor", name, "INVALID_ARGUMENT");
  calls.frame.execution.keep(name, "The name given to ctx.waitFor", "eventSize");
  checkOptions("ctx.waitFor", options, ["timeout"]);
  const deadline = deadlineAfter(calls, options.timeout);
  let frame = calls.claim("waitFor", name);
  if (!frame || isWithdrawn(frame)) {
    frame = openWait(calls, frame, { type: "waitFor", signature: name, deadline });
  }
  if (!frame.ended) await calls.block(frame);
  await calls.turnOf(frame);
  const arrival = frame.outcome as Arrival;
  if ("value" in arrival) return calls.frame.execution.lend(arrival.value);
  throw expired(frame, `The wake-up "${name}" did not come`);
}
