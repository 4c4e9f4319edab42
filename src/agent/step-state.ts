import { halted } from "../engine/outcome.js";
import { attemptOf, type Context } from "../engine/step/context.js";
import { addWrite } from "../engine/step/writes.js";

/** What the step noted in its earlier entries. It outlasts a pause, a crash and a retry. */
export function stateOf(ctx: Context): unknown {
  return attemptOf(ctx).frame.note?.state;
}

/** The state of the step that runs this one. */
export function callerStateOf(ctx: Context): unknown {
  return attemptOf(ctx).frame.parent?.note?.state;
}

export function setState(ctx: Context, state: object): void {
  const attempt = attemptOf(ctx);
  if (!attempt.closed) attempt.frame.mark({ state });
}

type Append = (key: string, item: unknown) => void;

/**
 * Calls `last` if something that the step runs ends it with `ctx.exitLoop` or `ctx.stop`. The step's
 * own code never goes on from there, so this is its only chance to add to memory.
 */
export function onExit(ctx: Context, last: (value: unknown, append: Append) => void): void {
  const attempt = attemptOf(ctx);
  const { onClose } = attempt;
  const append: Append = (key, item) => {
    const value = attempt.execution.keep(item, `Memory "${key}"`);
    addWrite(attempt, { type: "append", key, value });
  };
  attempt.onClose = (outcome) => {
    if (halted(outcome) && (outcome.kind === "exitLoop" || outcome.kind === "stop"))
      last(outcome.value, append);
    onClose?.(outcome);
  };
}
