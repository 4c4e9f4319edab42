import { composite, halted, type Node, numberedSlots, type Slot, toFlow, toNode } from "./kit.js";
import type { Sequential } from "./sequential-types.js";

export function sequentialNode(children: readonly unknown[]): Node {
  const slots = numberedSlots(children.map((child) => toNode(child, "sequential")));
  const receivers = slots.slice(0, 1);

  return composite(
    { kind: "sequential", slots, visits: "ordered", receivers },
    async (frame, input) => {
      let value = frame.position === 0 ? input : frame.value;
      while (frame.position < slots.length) {
        value = await frame.run(slots[frame.position] as Slot, value);
        if (halted(value)) return value;
        frame.advance(frame.position + 1, value);
      }
      return value;
    },
  );
}

/**
 * Runs nodes in order, each output being the next input. The first failure ends it.
 *
 * @example
 * sequential(findOrder, approve, pay);
 */
export const sequential: Sequential = (...nodes: unknown[]) => {
  const [first] = nodes;
  return toFlow(sequentialNode(nodes.length === 1 && Array.isArray(first) ? first : nodes));
};
