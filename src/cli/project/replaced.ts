import { toNode } from "../../engine/child.js";
import type { ChainSummary } from "../../engine/store.js";
import { KINDS } from "../../flowfile/syntax.js";
import { driverOf, type Runtime } from "../../runtime/runtime.js";
import { type FlowModule, isFlowFile, nodesOf } from "./load-flow.js";
import { baseNameOf, flowNameOf, isOrphan } from "./origin.js";
import { unfinishedChains } from "./unfinished.js";

/** Names that constructors and flow files give, which say nothing about whose flow it is. */
const BUILT_IN = [
  "condition",
  "until",
  "when",
  "interval",
  "input",
  "items",
  ...Object.keys(KINDS),
];

function givenNames({ versions }: FlowModule): Set<string> {
  const nodes = versions.flatMap((version) => nodesOf(toNode(version, "check")));
  const names = nodes.map(({ name, kind }) => (name === kind ? undefined : name));
  return new Set(names.flatMap((name) => (name && !BUILT_IN.includes(name) ? name : [])));
}

/** `support-v2`, `support.new`, `support copy` and `support` have one stem. */
function stemOf(name: string): string {
  const words = name.toLowerCase().split(/[^\p{L}]+/u);
  return words.filter((word) => !/^(v|new|next|old|copy)$/.test(word)).join("");
}

/** The base names that a stored flow goes by: its own, which may have a suffix, and its file's. */
function stemsOf({ flow, labels }: ChainSummary): string[] {
  return [flow, ...(labels.file === undefined ? [] : [baseNameOf(labels.file)])].map(stemOf);
}

async function hasRun(runtime: Runtime, id: string, names: Set<string>): Promise<boolean> {
  for await (const { path } of (await runtime.open(id)).events()) {
    if (path.split("/").some((segment) => names.has(segment))) return true;
  }
  return false;
}

/** The stored flows that a file would replace: its own, or else those it looks like a version of. */
export async function replacedFlows(
  module: FlowModule,
  runtime: Runtime,
  location: string | undefined,
): Promise<string[]> {
  const { store } = driverOf(runtime);
  const own = module.ownName ?? (await flowNameOf(module.file, store, location));
  if (module.ownName || (await store.list({ flow: own, limit: 1 })).length > 0) return [own];
  const newest = new Map<string, ChainSummary>();
  for await (const chain of unfinishedChains(store)) newest.set(chain.flow, chain);
  const stem = stemOf(baseNameOf(module.file));
  const names = givenNames(module);
  // A new YAML file is often checked only for its mistakes, with no store in mind.
  const isDeploy = location !== undefined || !isFlowFile(module.file);
  const guesses: ((chain: ChainSummary) => boolean | Promise<boolean>)[] = [
    () => newest.size === 1 && isDeploy,
    (chain) => stemsOf(chain).includes(stem),
    ({ id }) => hasRun(runtime, id, names),
    ({ labels }) => isOrphan(labels, location),
  ];
  for (const guess of guesses) {
    const flows: string[] = [];
    for (const chain of newest.values()) if (await guess(chain)) flows.push(chain.flow);
    if (flows.length > 0) return flows;
  }
  return [];
}
