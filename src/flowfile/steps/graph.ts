import { suggest } from "../../core/spelling.js";
import { type Edge, graph as makeGraph } from "../../flow/index.js";
import { checkMap } from "../check.js";
import { BROKEN, type Builder, type Built } from "../site.js";
import type { Value } from "../source.js";
import { EDGE, GRAPH } from "../syntax.js";
import { type Known, knownFields } from "../variables.js";
import { compileVerdict, withOptions } from "./wrap.js";

function checkNodeNames(mentions: (Value | undefined)[], names: string[]): void {
  for (const at of mentions.flatMap((each) => (each?.members.size ? each.items : each))) {
    if (typeof at?.data !== "string" || names.includes(at.data)) continue;
    at.report(`The graph has no node "${at.data}". ${suggest(at.data, names)}`);
  }
}

export const graph: Builder<"graph"> = async (draft) => {
  const { main, site } = draft;
  const spec = checkMap(main, GRAPH, "A graph");
  const given = spec.nodes && main.get("nodes");
  if (!given) return BROKEN;
  const { start = [], end, maxVisits } = spec;
  const written = (spec.edges && main.get("edges")?.items) ?? [];
  const links = written.map((at) => ({ at, from: "", to: "", ...checkMap(at, EDGE, "An edge") }));
  const names = [...given.members.keys()];
  const mentions = written.flatMap((at) => [at.get("from"), at.get("to")]);
  checkNodeNames([main.get("start"), main.get("end"), ...mentions], names);

  const nodes = new Map<string, Built>();
  const outputOf = (name = ""): Known => nodes.get(name)?.output ?? {};
  // An edge that points up the file may close a cycle, and then what looks like a join is none.
  const pointsDown = links.every(({ from, to }) => names.indexOf(from) < names.indexOf(to));
  const inputOf = (name: string): Known => {
    const sources = links.filter(({ to }) => to === name).map(({ from }) => from);
    if ([start].flat().includes(name)) return sources.length === 0 ? site.input : {};
    if (sources.length === 1) return outputOf(sources[0]);
    if (!pointsDown || sources.length === 0) return {};
    return knownFields(sources.map((source) => [source, outputOf(source)]));
  };
  for (const [name, at] of given.members) {
    nodes.set(name, await site.compile(at, { input: inputOf(name) }));
  }

  const edges: Edge[] = [];
  for (const { at, from, to, otherwise } of links) {
    const condition = at.get("when");
    const when = condition && (await compileVerdict(condition, outputOf(from), site));
    edges.push({ from, to, when, otherwise });
  }
  const flows = Object.fromEntries([...nodes].map(([name, { flow }]) => [name, flow]));
  const flow = makeGraph({ nodes: flows, edges, start, end, maxVisits });
  return { flow: withOptions(flow, draft), output: end === undefined ? {} : outputOf(end) };
};
