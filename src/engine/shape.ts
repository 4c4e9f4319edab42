import { digest } from "../core/ids.js";
import type { Shape } from "../core/shape.js";
import { labelOf, type Node } from "./node.js";

export function shapeOf(node: Node, path = labelOf(node), label?: string): Shape {
  const wrapped = node.isWrapper ? node.slots?.[0] : undefined;
  if (wrapped) return shapeOf(wrapped.node, `${path}/${wrapped.key}`, label);
  const prefix = node.visits === "items" ? `${path}/*/` : `${path}/`;
  const children = node.slots?.map((slot) => shapeOf(slot.node, prefix + slot.key, slot.label));
  return { kind: node.kind, name: node.name, path, label, children, edges: node.edges };
}

const fingerprints = new WeakMap<Node, string>();

/** Equal for flows of the same structure, whatever their functions do. */
export function fingerprintOf(node: Node): string {
  if (!node.slots) return node.kind;
  let fingerprint = fingerprints.get(node);
  if (fingerprint === undefined) {
    let text = node.kind + JSON.stringify(node.edges ?? "");
    for (const slot of node.slots) text += `\n${slot.key}\n${fingerprintOf(slot.node)}`;
    fingerprint = digest(text);
    fingerprints.set(node, fingerprint);
  }
  return fingerprint;
}
