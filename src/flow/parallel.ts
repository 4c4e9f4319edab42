import { FlowError } from "../core/errors.js";
import { describeType, isPlainObject } from "../core/plain.js";
import { type Child, toNode } from "../engine/child.js";
import { type Flow, toFlow } from "../engine/flow.js";
import { composite, keyedSlot, type Node } from "../engine/node.js";
import { halted } from "../engine/outcome.js";
import { type FanOutOptions, fanOut, type OnError, type Settled } from "./fan-out.js";
import type { OutputOfChild } from "./infer.js";

type Outputs<R, E extends OnError> = { -readonly [K in keyof R]: Settled<OutputOfChild<R[K]>, E> };

export function parallelNode(children: object, options: FanOutOptions): Node {
  const isList = Array.isArray(children);
  if (!isList && !isPlainObject(children)) {
    const given = describeType(children);
    throw new FlowError(
      "INVALID_FLOW",
      `parallel takes a record or an array of nodes, not ${given}.`,
    );
  }
  const runAll = fanOut("parallel", options, Infinity);
  const slots = Object.entries(children).map(([key, child]) =>
    keyedSlot(key, toNode(child, "parallel")),
  );

  return composite({ kind: "parallel", slots, visits: "all" }, async (frame, input) => {
    const outputs = await runAll(
      frame,
      slots.map(({ key, node }, index) => ({ key, node, input, index })),
    );
    if (isList || halted(outputs)) return outputs;
    return Object.fromEntries(slots.map(({ label }, index) => [label, outputs[index]]));
  });
}

/** Gives every node the same input. The output has the same keys, or the same order. */
export function parallel<
  I,
  const R extends readonly Child<I, unknown>[],
  E extends OnError = "fail",
>(nodes: R & readonly Child<I, unknown>[], options?: FanOutOptions<E>): Flow<I, Outputs<R, E>>;
export function parallel<
  I,
  R extends Record<string, Child<I, unknown>>,
  E extends OnError = "fail",
>(nodes: R & Record<string, Child<I, unknown>>, options?: FanOutOptions<E>): Flow<I, Outputs<R, E>>;
export function parallel(nodes: object, options: FanOutOptions = {}): Flow<unknown, unknown> {
  return toFlow(parallelNode(nodes, options));
}
