import { FlowError, quoteAll } from "../core/errors.js";
import { checkOptions } from "../core/options.js";
import { isPlainObject } from "../core/plain.js";

export interface PlanEdge {
  readonly from: string;
  readonly to: string;
  readonly when?: unknown;
  readonly otherwise?: boolean;
}

/** What is known of a graph before it runs. */
export interface Plan {
  readonly starts: readonly string[];
  /** Every node, each after those that lead to it by forward edges. */
  readonly order: readonly string[];
  readonly out: ReadonlyMap<string, readonly PlanEdge[]>;
  /** Each node's predecessors, leaving out the edges that close a cycle. */
  readonly sources: ReadonlyMap<string, readonly string[]>;
  /** For each join, the nodes from which something can still arrive in the same round. */
  readonly awaited: ReadonlyMap<string, ReadonlySet<string>>;
}

function invalid(problem: string): FlowError {
  return new FlowError("INVALID_FLOW", `The graph is not valid: ${problem}.`);
}

export function checkNode(names: readonly string[], what: string, name: unknown): void {
  if (names.includes(name as string)) return;
  throw invalid(`${what} is ${JSON.stringify(name)}, but its nodes are ${quoteAll(names)}`);
}

function outgoing(names: readonly string[], edges: readonly PlanEdge[]): Map<string, PlanEdge[]> {
  if (!Array.isArray(edges) || edges.some((edge) => !isPlainObject(edge))) {
    throw invalid('edges must be a list such as [{ from: "a", to: "b" }]');
  }
  const out = new Map(names.map((name): [string, PlanEdge[]] => [name, []]));
  for (const edge of edges) {
    checkOptions("An edge", edge, ["from", "to", "when", "otherwise"]);
    checkNode(names, "the start of an edge", edge.from);
    checkNode(names, "the end of an edge", edge.to);
    const siblings = out.get(edge.from) as PlanEdge[];
    const which = `the edge from "${edge.from}" to "${edge.to}"`;
    if (siblings.some(({ to }) => to === edge.to)) throw invalid(`${which} is there twice`);
    if (edge.when && edge.otherwise) throw invalid(`${which} has both when and otherwise`);
    siblings.push(edge);
  }
  return out;
}

function reach(from: Iterable<string>, next: (name: string) => Iterable<string>): Set<string> {
  const found = new Set(from);
  for (const name of found) for (const other of next(name)) found.add(other);
  return found;
}

/** Walks depth first from the starts. An edge to a node that is still open closes a cycle. */
function sort(
  starts: readonly string[],
  out: Plan["out"],
): { order: string[]; back: Set<PlanEdge> } {
  const order: string[] = [];
  const back = new Set<PlanEdge>();
  const open = new Map<string, boolean>();
  for (const start of starts) {
    const stack: [string, number][] = open.has(start) ? [] : [[start, 0]];
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const edge = out.get(top[0])?.[top[1]++];
      open.set(top[0], edge !== undefined);
      if (!edge) order.push((stack.pop() as [string, number])[0]);
      else if (open.get(edge.to)) back.add(edge);
      else if (!open.has(edge.to)) stack.push([edge.to, 0]);
    }
  }
  return { order: order.reverse(), back };
}

/** Checks a graph and works out its joins. */
export function planGraph(
  names: readonly string[],
  edges: readonly PlanEdge[],
  start: string | readonly string[],
): Plan {
  const starts = [...new Set([start].flat())];
  for (const name of starts.length > 0 ? starts : [undefined]) checkNode(names, "start", name);
  const out = outgoing(names, edges);
  const { order, back } = sort(starts, out);
  const entered = new Set(order);
  const lost = names.filter((name) => !entered.has(name));
  if (lost.length > 0) throw invalid(`nothing leads to ${quoteAll(lost)}. Add an edge or a start`);

  const sources = new Map(names.map((name): [string, string[]] => [name, []]));
  for (const edge of edges) if (!back.has(edge)) sources.get(edge.to)?.push(edge.from);
  const before = (name: string): string[] => sources.get(name) ?? [];
  const after = (name: string): string[] =>
    (out.get(name) ?? []).filter((edge) => !back.has(edge)).map(({ to }) => to);
  for (const name of starts) {
    if (before(name).length > 0) throw invalid(`"${name}" is a start, and also follows another`);
  }

  const awaited = new Map<string, Set<string>>();
  for (const join of names.filter((name) => before(name).length > 1)) {
    const [above, below] = [reach([join], before), reach([join], after)];
    // A cycle that the join is part of brings the next round, which it must not wait for.
    const elsewhere = [...back].filter(({ from, to }) => !(above.has(to) && below.has(from)));
    const feeders = reach([join], (name) => [
      ...before(name),
      ...elsewhere.filter(({ to }) => to === name && name !== join).map(({ from }) => from),
    ]);
    feeders.delete(join);
    awaited.set(join, feeders);
  }
  return { starts, order, out, sources, awaited };
}
