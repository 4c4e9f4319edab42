import { FlowError } from "../core/errors.js";
import { checkCount, checkOptions } from "../core/options.js";
import type { Frame } from "../engine/frame.js";
import { Group, type Task } from "../engine/group.js";
import type { Node } from "../engine/node.js";
import { failed, type Halt } from "../engine/outcome.js";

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

type RunAll = (
  frame: Frame,
  count: number,
  branchAt: (index: number) => { key: string; node: Node; input: unknown },
) => Promise<unknown[] | Halt>;

/** What `parallel` and `forEach` share: runs branches side by side, and gives outputs in order. */
export function fanOut(owner: string, options: FanOutOptions, defaultConcurrency: number): RunAll {
  checkOptions(owner, options, ["concurrency", "onError"]);
  const { onError = "fail" } = options;
  const concurrency = checkCount("concurrency", options.concurrency ?? defaultConcurrency);
  if (onError !== "fail" && onError !== "collect") {
    throw new FlowError("INVALID_FLOW", `onError must be "fail" or "collect", not "${onError}".`);
  }
  const collect = onError === "collect";

  return async (frame, count, branchAt) => {
    const outputs: unknown[] = new Array(count).fill(undefined);
    const onEnd = ({ index }: Branch, value: unknown): void => {
      if (failed(value)) outputs[index] = { status: "rejected", reason: value.value };
      else outputs[index] = collect ? { status: "fulfilled", value } : value;
    };
    let index = 0;
    const next = (): Branch | undefined => {
      if (index === count) return undefined;
      const { key, node, input } = branchAt(index);
      return { frame: frame.child(key, node.kind), node, input, index: index++ };
    };
    return (await new Group(frame, { concurrency, collect, next, onEnd }).run()) ?? outputs;
  };
}
