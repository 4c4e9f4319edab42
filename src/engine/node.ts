import type { Fields, Schema } from "../core/schema.js";
import type { Listener } from "./chain/listeners.js";
import type { Frame } from "./frame.js";
import type { Trace } from "./journal/trace.js";
import { failure, toFlowError } from "./outcome.js";
import { segment } from "./path.js";

/** Where a flow keeps its node. Registered, so that copies of this package understand each other. */
export const NODE: unique symbol = Symbol.for("batonflow.node");

/** A child's place in its parent. `key` is what the child adds to the path. */
export interface Slot {
  readonly key: string;
  readonly node: Node;
  /** What a diagram writes on the way in, such as a branch key. */
  readonly label?: string;
}

/** An immutable piece of a flow. All that it remembers while running lives in its `Frame`. */
export interface Node {
  readonly kind: string;
  /** The name its author gave it. */
  readonly name?: string;
  /** The children known before it runs. Absent on steps, whose children are calls. */
  readonly slots?: readonly Slot[];
  /**
   * How it goes through its slots, which decides what a deploy may change: `"ordered"` one by one,
   * `"all"` in any order, `"items"` once per item, `"rounds"` over and over.
   */
  readonly visits?: "ordered" | "all" | "items" | "rounds";
  /** Links between slots, by label, for a node whose layout is not its nesting. */
  readonly edges?: readonly { from: string; to: string; conditional: boolean }[];
  /** A deploy rule beyond `visits`: says why the recorded work does not fit, if it does not. */
  readonly misfit?: (trace: Trace) => string | undefined;
  /** Named steps below it save their output in memory under their name. */
  readonly savesOutputs?: boolean;
  readonly input?: Schema;
  readonly parameters?: Fields;
  readonly onEvent?: Listener;
  /** Runs until it can do no more, then calls `frame.settle` exactly once. */
  start(frame: Frame, input: unknown): void;
}

export function labelOf(node: Node): string {
  return segment(node.name ?? node.kind);
}

/** A slot under a key of the user's, such as a branch key or a field of `parallel`. */
export function keyedSlot(label: string, node: Node): Slot {
  return { key: `${segment(label)}/${labelOf(node)}`, node, label };
}

/**
 * A node that only directs its children. `walk` runs from its top on every resume: it gets recorded
 * outcomes back from `frame.run`, and must call no user code itself.
 */
export function composite(
  description: Omit<Node, "start">,
  walk: (frame: Frame, input: unknown) => Promise<unknown>,
): Node {
  return {
    ...description,
    start(frame, input) {
      walk(frame, input).then(
        (outcome) => frame.settle(outcome),
        (thrown) => frame.settle(failure(toFlowError(thrown, frame.path))),
      );
    },
  };
}

const listeners = new WeakMap<Node, readonly Listener[]>();

/** The `onEvent` options of every step in a flow. */
export function listenersOf(root: Node): readonly Listener[] {
  let found = listeners.get(root);
  if (!found) {
    const nodes = new Set([root]);
    for (const node of nodes) for (const slot of node.slots ?? []) nodes.add(slot.node);
    found = [...nodes].flatMap((node) => node.onEvent ?? []);
    listeners.set(root, found);
  }
  return found;
}
