import { FlowError } from "../core/errors.js";
import { describeType, isPlainObject } from "../core/plain.js";
import { toNode } from "../engine/child.js";
import { type Flow, toFlow } from "../engine/flow.js";
import { composite, keyedSlot, type Node, type Slot } from "../engine/node.js";
import { halted } from "../engine/outcome.js";
import { type FanOutOptions, fanOut, type OnError, type Settled } from "./fan-out.js";
import type { Needs, OutputOfChild, Sibling } from "./infer.js";

type Nodes<Child> = readonly Child[] | Record<string, Child>;
type Members<R> = R extends readonly unknown[] ? R[number] : R[keyof R];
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
    const outputs = await runAll(frame, slots.length, (index) => {
      const { key, node } = slots[index] as Slot;
      return { key, node, input };
    });
    if (isList || halted(outputs)) return outputs;
    return Object.fromEntries(slots.map(({ label }, index) => [label, outputs[index]]));
  });
}

/** Gives every node the same input. The output has the same keys, or the same order. */
export function parallel<const R extends object, Own, Given = Own, E extends OnError = "fail">(
  nodes: R & Nodes<Sibling<Given, Own>>,
  options: FanOutOptions<E> = {},
): Flow<Given & Needs<Members<R>>, Outputs<R, E>> {
  return toFlow(parallelNode(nodes, options));
}
