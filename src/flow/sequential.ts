import { toNode } from "../engine/child.js";
import { toFlow } from "../engine/flow.js";
import { composite, labelOf, type Node, type Slot } from "../engine/node.js";
import { halted } from "../engine/outcome.js";
import { numbered } from "../engine/path.js";
import type { Sequential } from "./sequential-types.js";

export function sequentialNode(children: readonly unknown[]): Node {
  const counts = new Map<string, number>();
  const slots = children.map((child): Slot => {
    const node = toNode(child, "sequential");
    return { key: numbered(counts, labelOf(node)), node };
  });

  return composite({ kind: "sequential", slots, visits: "ordered" }, async (frame, input) => {
    let value = frame.position === 0 ? input : frame.value;
    while (frame.position < slots.length) {
      value = await frame.run(slots[frame.position] as Slot, value);
      if (halted(value)) return value;
      frame.advance(frame.position + 1, value);
    }
    return value;
  });
}

/** Runs nodes in order, each output being the next input. The first failure ends it. */
export const sequential: Sequential = (...nodes: unknown[]) => {
  const [first] = nodes;
  return toFlow(sequentialNode(nodes.length === 1 && Array.isArray(first) ? first : nodes));
};
