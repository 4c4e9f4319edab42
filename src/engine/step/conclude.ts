import type { ErrorCode, FlowError } from "../../core/errors.js";
import { Message } from "../../core/message.js";
import { ABORTED, exit, failure, halted, isFatal, PAUSED, toFlowError } from "../outcome.js";
import type { Attempt } from "./attempt.js";
import { markPerceived } from "./perception.js";
import { publishReply, signReply } from "./reply.js";
import type { RetryPolicy } from "./retry.js";
import { addWrite, commitWrites } from "./writes.js";

/**
 * Records how an attempt ended. It never awaits, so a step's result, its memory writes and its
 * events always land in the same commit.
 */
export function conclude(attempt: Attempt, outcome: unknown): void {
  if (!halted(outcome)) succeed(attempt, outcome, undefined);
  else if (outcome.kind === "exitLoop" || outcome.kind === "stop") {
    succeed(attempt, outcome.value, outcome.kind);
  } else if (outcome.kind === "failed") fail(attempt, outcome.value);
  else if (outcome.kind === "paused" && !attempt.frame.reason) pause(attempt);
  else abort(attempt);
}

function succeed(
  attempt: Attempt,
  returned: unknown,
  leaves: "exitLoop" | "stop" | undefined,
): void {
  const { frame, execution, spec } = attempt;
  const signed = returned instanceof Message ? signReply(attempt, returned) : undefined;
  let output = signed ?? returned;
  try {
    if (execution.journal) output = execution.keep(output, `The output of step "${frame.path}"`);
    if (spec.saveAs !== undefined) save(attempt, spec.saveAs, output);
    if (savedByName(attempt)) save(attempt, attempt.name, output);
    if (attempt.writes) commitWrites(attempt, attempt.writes);
  } catch (thrown) {
    attempt.thrown = thrown;
    fail(attempt, toFlowError(thrown, frame.path));
    return;
  }
  if (spec.perceives) markPerceived(frame);
  if (frame.children) frame.advance(0, undefined);
  if (signed || attempt.reply) publishReply(attempt, signed && (output as Message));
  if (execution.observed) attempt.publish("step.finish", { output, usage: frame.note?.usage });
  execution.journal?.progressed();
  for (let above = attempt.parent; above; above = above.parent) {
    if (above.frame.note?.crashes) above.frame.mark({ crashes: undefined });
  }
  frame.note &&= frame.note.took && { took: frame.note.took };
  frame.settle(leaves ? exit(leaves, output) : output);
}

function save(attempt: Attempt, key: string, value: unknown): void {
  addWrite(attempt, { type: "set", key, value });
}

function savedByName({ frame, spec }: Attempt): boolean {
  return frame.savesOutputs && frame.node?.name !== undefined && !spec.anonymous;
}

function pause(attempt: Attempt): void {
  const { frame, calls } = attempt;
  calls.dropUnclaimed();
  attempt.reply?.hold();
  frame.woken = [...calls.blockers.keys()].some((blocker) => blocker.ended || blocker.woken);
  frame.mark({ paused: !frame.woken, begun: undefined, crashes: undefined });
  if (attempt.announced) attempt.publish("step.pause", {});
  attempt.execution.journal?.progressed();
  frame.settle(PAUSED);
}

function abort(attempt: Attempt): void {
  if (attempt.announced) attempt.publish("step.abort", { discard: attempt.reply?.id });
  attempt.frame.settle(ABORTED);
}

/** Trying again would repeat the step's effects only to be refused in the same way. */
const PERMANENT: readonly ErrorCode[] = ["NOT_STORABLE", "LIMIT_EXCEEDED", "INVALID_FLOW"];

type NextTry = ReturnType<RetryPolicy["next"]>;

function nextTry(attempt: Attempt, error: FlowError): NextTry {
  if (!attempt.announced || attempt.frame.reason) return undefined;
  if (isFatal(failure(error)) || PERMANENT.includes(error.code)) return undefined;
  return attempt.spec.retryPolicy?.next(attempt.number, attempt.thrown);
}

function fail(attempt: Attempt, cause: FlowError): void {
  const { frame } = attempt;
  let error = cause;
  let next: NextTry;
  try {
    next = nextTry(attempt, error);
  } catch (thrown) {
    error = toFlowError(thrown, frame.path);
  }
  const unknown = error.code === "OUTCOME_UNKNOWN" && error.path === frame.path;
  if (frame.note?.begun && !unknown) frame.mark({ begun: undefined });
  frame.abortChildren(error);
  const discard = attempt.reply?.id;
  if (!next) {
    attempt.publish("step.error", { error, discard });
    frame.settle(failure(error));
    return;
  }
  const { delay, state } = next;
  attempt.publish("step.retry", { error, delay, discard });
  const number = attempt.number + 1;
  frame.reopen();
  frame.mark({ attempt: number, retry: { at: frame.execution.clock.now() + delay, state } });
  frame.start();
}
