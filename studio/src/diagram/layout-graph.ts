import { Graph, layout } from "@dagrejs/dagre";
import type { ShapeJson } from "../api/types";
import { blank, type Drawing, put, returnRoute } from "./drawing";
import { edgeId } from "./progress";

/** Places the drawings of a graph's nodes by its edges. An edge that goes back runs underneath. */
export function arrangeGraph(shape: ShapeJson, parts: Drawing[]): Drawing {
  const { path, children = [], edges = [] } = shape;
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: 44, nodesep: 22 });
  // By index, since dagre keeps ids as the keys of plain objects.
  const ids = new Map(children.map(({ label }, index) => [label, String(index)]));
  const links = edges.map((edge) => ({ ...edge, v: ids.get(edge.from), w: ids.get(edge.to) }));
  for (const [index, { width, height }] of parts.entries()) {
    graph.setNode(String(index), { width, height });
  }
  for (const { v = "", w = "" } of links) if (v !== w) graph.setEdge(v, w, {});
  layout(graph);

  const whole = blank(graph.graph().width, graph.graph().height);
  for (const [index, part] of parts.entries()) {
    const { x, y } = graph.node(String(index));
    put(whole, part, x - part.width / 2, y - part.height / 2);
  }
  for (const { v = "", w = "", from, to, conditional } of links) {
    const [source, target] = [graph.node(v), graph.node(w)];
    const start = { x: source.x + source.width / 2, y: source.y };
    const end = { x: target.x - target.width / 2, y: target.y };
    const isReturn = start.x > end.x;
    if (isReturn) whole.height += 10;
    whole.wires.push({
      points: isReturn
        ? returnRoute(start, end, whole.height)
        : [start, ...graph.edge(v, w).points.slice(2, -2), end],
      isReturn,
      left: children[Number(v)]?.path,
      entered: children[Number(w)]?.path,
      choice: conditional ? { graph: path, edge: edgeId(from, to) } : undefined,
    });
  }
  return whole;
}
