import { toNode } from "../chain/index.js";
import { FlowError } from "../core/errors.js";
import { numbered, segment } from "../core/path.js";
import { describeType, isPlainObject } from "../core/plain.js";
import { labelOf, type Node, type Slot } from "../engine/index.js";

/** Slots named after their nodes, as `pay`, `mail`, `pay#2`. */
export function numberedSlots(nodes: readonly Node[]): Slot[] {
  const counts = new Map<string, number>();
  return nodes.map((node) => ({ key: numbered(counts, labelOf(node)), node }));
}

/** Slots for the members of a record or an array, as `policy/check` or `0/check`. Each has its key as `label`. */
export function keyedSlots(owner: string, members: unknown): (Slot & { label: string })[] {
  if (!Array.isArray(members) && !isPlainObject(members)) {
    const message = `${owner} takes a record or an array of nodes, not ${describeType(members)}.`;
    throw new FlowError("INVALID_FLOW", message);
  }
  return Object.entries(members).map(([label, member]) => {
    const node = toNode(member, owner);
    return { key: `${segment(label)}/${labelOf(node)}`, node, label };
  });
}
