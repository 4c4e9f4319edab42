import { FlowError, messageOf } from "../core/errors.js";
import { ChainStatus, isFinal } from "../core/status.js";
import type { Budget } from "../core/usage.js";
import type { Execution } from "./execution.js";
import type { Frame } from "./frame.js";
import { failed } from "./outcome.js";

/** Everything that reaches a chain from outside. Stored in its inbox, so part of the format. */
export type Post =
  | { type: "answer"; request: string; variables: Record<string, unknown>; by?: string }
  | { type: "expire"; request: string }
  | { type: "wakeUp"; name: string | undefined; payload: unknown; at: number }
  | { type: "cancel"; error: FlowError }
  | {
      type: "retry";
      /** Which of the chain's failures it is for, so that two racing retries count as one. */
      failure: number;
      given?: { path: string; output: unknown };
      budget?: Budget;
    };

export function cancellation(reason: unknown): Extract<Post, { type: "cancel" }> {
  const why = reason === undefined ? "." : `: ${messageOf(reason)}`;
  const error = new FlowError("CANCELLED", `The chain was cancelled${why}`, { cause: reason });
  return { type: "cancel", error };
}

export function applyPost(execution: Execution, post: Post): void {
  if (isFinal(execution.status)) return;
  switch (post.type) {
    case "answer":
      return void execution.waits.answer(post.request, post.variables, post.by);
    case "expire":
      return void execution.waits.expire(post.request);
    case "wakeUp":
      // A deadline that passed before it was sent comes first, even if no process saw it pass.
      execution.waits.fire(Math.min(post.at, execution.clock.now()));
      return void execution.waits.wakeUp(post.name, post.payload);
    case "cancel":
      return void execution.cancel(post.error);
    case "retry":
      return void retry(execution, post);
  }
}

/** The execution at `path` that a person may give a result for. */
export function findUnfinished(execution: Execution, path: string): Frame | undefined {
  return execution.root
    ?.subtree()
    .find((frame) => frame.path === path && (!frame.ended || failed(frame.outcome)));
}

function retry(execution: Execution, post: Extract<Post, { type: "retry" }>): void {
  const { error, root } = execution;
  if (execution.status !== ChainStatus.ERROR || !error || error.code === "CANCELLED") return;
  if (post.failure !== execution.failures) return;
  if (post.budget) execution.setFact("budget", post.budget);
  execution.setFact("error", undefined);

  // A decision covers one step. Another whose outcome is unknown stops the chain in its turn.
  const decided = findUnfinished(execution, post.given?.path ?? error.path ?? "");
  if (decided?.note?.begun) decided.mark({ begun: undefined });
  if (decided && post.given) {
    decided.value = post.given.output;
    decided.mark({ given: true, stale: undefined });
    for (let frame: Frame | undefined = decided; frame; frame = frame.parent) {
      if (frame.ended) frame.reopen();
    }
  }
  if (root?.ended) root.reopen();
  // The steps that the failure aborted get fresh attempts too.
  for (const frame of root?.subtree() ?? []) {
    frame.interrupted = false;
    if (frame.ended || !(frame.note?.attempt || frame.note?.crashes)) continue;
    frame.mark({ attempt: undefined, retry: undefined, crashes: undefined });
  }
  execution.wanted = true;
}
