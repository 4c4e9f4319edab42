import { digest } from "../core/ids.js";
import { type JsonSchema, toJsonSchema } from "../core/schema.js";
import { labelOf, type Node } from "./node.js";

/** A flow's structure as plain data, for diagrams. */
export interface Shape {
  kind: string;
  name?: string;
  /** Its path, with `*` for an item's index and without round numbers. */
  path: string;
  /** Its branch key, field or graph key in its parent. */
  label?: string;
  children?: Shape[];
  edges?: Node["edges"];
}

export function shapeOf(node: Node, path = labelOf(node), label?: string): Shape {
  // A graph wraps each of its nodes together with the conditions on its edges.
  const wrapped = node.kind === "node" ? node.slots?.[0] : undefined;
  if (wrapped) return shapeOf(wrapped.node, `${path}/${wrapped.key}`, label);
  const prefix = node.visits === "items" ? `${path}/*/` : `${path}/`;
  const children = node.slots?.map((slot) => shapeOf(slot.node, prefix + slot.key, slot.label));
  return { kind: node.kind, name: node.name, path, label, children, edges: node.edges };
}

/** The JSON Schema of a flow's input, when the step that first receives it declares one. */
export function inputSchemaOf(node: Node): JsonSchema | undefined {
  if (node.input) return toJsonSchema(node.input);
  const first = node.slots?.[0];
  const schema = first && inputSchemaOf(first.node);
  return schema && node.visits === "items" ? { type: "array", items: schema } : schema;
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
