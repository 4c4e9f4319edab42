// A step's undo may have to run days later, in a process that has never run the step. This file is how
// that process finds the step again in its own copy of the flow.

import type { Frame, Node, Slot } from "./node.js";

/** Where a step that has an undo is in its flow. */
export interface Address {
  /** The keys of the slots from the root to the step, or to the step that called it. */
  readonly slots: readonly string[];
  /** A step that another calls is the last of its name to be built before that one, or before the root. */
  readonly called?: { readonly name: string; readonly before: "caller" | "root" };
}

let built = 0;
const byName = new Map<string, { readonly place: number; readonly step: WeakRef<Node> }[]>();

/** Keeps a step alive for as long as a renamed copy of it is. */
const originals = new WeakMap<object, Node>();

/** For a node's `builtAfter`. */
export function undoableStepsBuilt(): number {
  return built;
}

/** Makes a step that has an undo findable by its name. */
export function registerUndoable(step: Node): void {
  const name = nameOf(step);
  let steps = byName.get(name) ?? [];
  // A program may build such a step for each request.
  if (steps.length % 256 === 255) steps = steps.filter((each) => each.step.deref());
  steps.push({ place: ++built, step: new WeakRef(step) });
  byName.set(name, steps);
  originals.set(step.undo as object, step);
}

/** The name that it was built with, which a renamed copy keeps. */
function nameOf({ kind, undo }: Node): string {
  return `${kind} ${undo?.node.name}`;
}

export function findStep(root: Node, { slots, called }: Address): Node | undefined {
  let node: Node | undefined = root;
  for (const key of slots) node = node?.slots?.find((slot) => slot.key === key)?.node;
  if (!called) return node;
  const { builtAfter = 0 } = (called.before === "root" ? root : node) ?? {};
  return byName
    .get(called.name)
    ?.findLast(({ place }) => place <= builtAfter)
    ?.step.deref();
}

/** Gives nothing for a step that another process could not find, or could mistake another for. */
export function addressOf(frame: Frame): Address | undefined {
  const lineage: Frame[] = [];
  for (let each: Frame | undefined = frame; each; each = each.parent) lineage.unshift(each);
  const slots: string[] = [];
  for (const [index, { node, path }] of lineage.slice(1).entries()) {
    const isOwn = (slot: Slot): boolean => slot.node === node && path.endsWith(`/${slot.key}`);
    const slot = lineage[index]?.node?.slots?.find(isOwn);
    if (!slot) break;
    slots.push(slot.key);
  }
  if (slots.length === lineage.length - 1) return { slots };
  const [root, step] = [lineage[0]?.node as Node, frame.node as Node];
  return (["caller", "root"] as const)
    .map((before) => ({ slots, called: { name: nameOf(step), before } }))
    .find((address) => findStep(root, address)?.undo?.source === step.undo?.source);
}
