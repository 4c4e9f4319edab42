import { FlowError } from "../core/errors.js";
import { checkCount, checkOptions } from "../core/options.js";
import { type Frame, Group, type Halt, recoverable, type Task } from "./kit.js";

export type OnError = "fail" | "collect";

export interface FanOutOptions<E extends OnError = OnError> {
  /** How many run at once. A paused one frees its slot. */
  concurrency?: number;
  /**
   * `"fail"`, the default, aborts the others and waits for them to stop. `"collect"` lets all
   * finish, and gives results shaped like those of `Promise.allSettled`.
   */
  onError?: E;
}

export type Settled<O, E extends OnError> = E extends "collect"
  ? { status: "fulfilled"; value: O } | { status: "rejected"; reason: FlowError }
  : O;

interface Branch extends Task {
  readonly index: number;
}

interface FanOut {
  readonly absorbsFailures: boolean;
  /** Runs `count` tasks side by side, and gives their outputs in order. */
  runAll(frame: Frame, count: number, taskAt: (index: number) => Task): Promise<unknown[] | Halt>;
}

/** What `parallel` and `forEach` share. */
export function fanOut(owner: string, options: FanOutOptions, defaultConcurrency: number): FanOut {
  checkOptions(owner, options, ["concurrency", "onError"]);
  const { onError = "fail" } = options;
  const concurrency = checkCount("concurrency", options.concurrency ?? defaultConcurrency);
  if (onError !== "fail" && onError !== "collect") {
    throw new FlowError("INVALID_FLOW", `onError must be "fail" or "collect", not "${onError}".`);
  }
  const collect = onError === "collect";

  const runAll: FanOut["runAll"] = async (frame, count, taskAt) => {
    const outputs: unknown[] = new Array(count).fill(undefined);
    const onEnd = ({ index }: Branch, value: unknown): void => {
      if (recoverable(value)) outputs[index] = { status: "rejected", reason: value.value };
      else outputs[index] = collect ? { status: "fulfilled", value } : value;
    };
    let index = 0;
    const next = (): Branch | undefined => {
      if (index === count) return undefined;
      const task = taskAt(index);
      // A spread here makes each branch cost four times as much.
      return { frame: task.frame, input: task.input, index: index++ };
    };
    return (await new Group(frame, { concurrency, collect, next, onEnd }).run()) ?? outputs;
  };
  return { runAll, absorbsFailures: collect };
}
