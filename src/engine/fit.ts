import { FlowError } from "../core/errors.js";
import { digest } from "../core/ids.js";
import type { Execution } from "./execution.js";
import { labelOf, type Node } from "./node.js";
import type { Trace } from "./recorder.js";
import { fingerprintOf } from "./shape.js";

export function flowChanged(chainId: string, misfit: string, path?: string): FlowError {
  return new FlowError(
    "FLOW_CHANGED",
    `Chain "${chainId}" does not fit this version of its flow: ${misfit}. Keep the version it ran ` +
      "on beside the new one, as flows: { name: [current, older] }, or cancel the chain.",
    { path },
  );
}

/** Says how resuming on `node` would skip, drop, reorder or repeat the work in `trace`. */
export function findMisfit(node: Node, trace: Trace, path: string): string | undefined {
  // A finished step may turn into another kind of step, which is only an edit to its body.
  const isFinishedStep = trace.complete && !node.slots && !trace.isConstructor;
  if (node.kind !== trace.kind && !isFinishedStep) {
    return `"${path}" was of kind ${trace.kind} and is now of kind ${node.kind}`;
  }
  if (!node.slots) return undefined;

  const slots = new Map(node.slots.map((slot) => [slot.key, slot]));
  let position = 0;
  for (const [key, child] of trace.children) {
    if (node.visits === "rounds" && !trace.complete && !child.live) continue;
    const slot = slots.get(node.visits === "items" ? key.slice(key.indexOf("/") + 1) : key);
    const expected = node.visits === "ordered" ? node.slots[position++] : undefined;
    const state = child.complete ? "has finished" : "has been started";
    if (!slot) {
      const instead = expected ? `; "${expected.key}" stands in its place` : "";
      return `"${path}/${key}" ${state} but is no longer in the flow${instead}`;
    }
    if (expected && expected !== slot) {
      return `"${path}/${expected.key}" now comes before "${key}", which ${state}`;
    }
    const misfit = findMisfit(slot.node, child, `${path}/${key}`);
    if (misfit) return misfit;
  }
  if (trace.complete && (node.visits === "ordered" || node.visits === "all")) {
    const added = node.slots.find(({ key }) => !trace.children.has(key));
    if (added) return `"${path}/${added.key}" is new, but "${path}" has finished and would skip it`;
  }
  const own = node.misfit?.(trace);
  return own && `in "${path}", ${own}`;
}

/** The version of a flow that a chain fits. `fit` is stored, to spare the next resume the check. */
export interface Version {
  readonly node: Node;
  readonly fit: string;
}

const signatures = new WeakMap<readonly Node[], string>();

function signatureOf(versions: readonly Node[]): string {
  let signature = signatures.get(versions);
  if (signature === undefined) {
    signature = digest(
      versions.map((node) => `${labelOf(node)}/${fingerprintOf(node)}`).join("\n"),
    );
    signatures.set(versions, signature);
  }
  return signature;
}

/**
 * The first of `versions` that the chain fits. Its record is read only when the structure of the
 * versions differs from that at the last check.
 */
export async function chooseVersion(
  execution: Execution,
  versions: readonly Node[],
): Promise<Version> {
  const { root, facts, id, recorder } = execution;
  const signature = signatureOf(versions);
  const choose = (index: number): Version => ({
    node: versions[index] as Node,
    fit: `${signature}:${index}`,
  });
  if (!root) return choose(0);
  const [known, index] = String(facts.fit).split(":");
  if (known === signature) return choose(Number(index));

  const trace = (await recorder?.traceOf(root)) as Trace;
  const misfits = versions.map((node) =>
    labelOf(node) === root.key
      ? findMisfit(node, trace, root.key)
      : `its root was "${root.key}" and is now "${labelOf(node)}"`,
  );
  const fitting = misfits.indexOf(undefined);
  if (fitting === -1) throw flowChanged(id, misfits.join("; and in an older version, "));
  return choose(fitting);
}
