import { type Context, stepOf } from "../chain/index.js";
import { halted } from "../engine/index.js";

/** What the step noted in its earlier entries. It outlasts a pause, a crash and a retry. */
export function stateOf(ctx: Context): unknown {
  return stepOf(ctx).frame.state;
}

/** The state of the step that runs this one. */
export function callerStateOf(ctx: Context): unknown {
  return stepOf(ctx).frame.parent?.state;
}

export function setState(ctx: Context, state: object): void {
  stepOf(ctx).setState(state);
}

type Append = (key: string, item: unknown) => void;

/**
 * Calls `last` if something that the step runs ends it with `ctx.exitLoop` or `ctx.stop`. The step's
 * own code never goes on from there, so this is its only chance to add to memory.
 */
export function onExit(ctx: Context, last: (value: unknown, append: Append) => void): void {
  stepOf(ctx).onClose((outcome, append) => {
    if (halted(outcome) && (outcome.kind === "exitLoop" || outcome.kind === "stop")) {
      last(outcome.value, append);
    }
  });
}
