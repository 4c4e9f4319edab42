import { branch, forEach, graph, loop, parallel, race, sequential, step } from "batonflow";
import { toMermaid } from "batonflow/flowfile";
import { expect, test } from "vitest";

const named = (name) => step(name, () => expect.unreachable());
const [a, b, c, d] = ["a", "b", "c", "d"].map(named);

/** The diagram's arrows, with the text of nodes in place of their ids. */
function arrows(flow) {
  const text = toMermaid(flow);
  const names = new Map(
    [...text.matchAll(/^ +(n\d+)[[({]+"(.*)"/gm)].map(([, id, name]) => [id, name]),
  );
  const lines = text.split("\n").filter((line) => /^ +n\d+ -/.test(line));
  return lines.map((line) => line.trim().replace(/n\d+/g, (id) => names.get(id))).sort();
}

test("a flow is a flowchart, in which named groups are framed", () => {
  expect(toMermaid(sequential(a, forEach(b).named("all")))).toBe(`flowchart TD
  n0(["start"])
  n1["a"]
  subgraph n2 ["all (forEach)"]
    n3["b"]
  end
  n4(["end"])
  n1 --> n3
  n0 --> n1
  n3 --> n4`);
});

test("a race leads to the first that finishes", () => {
  expect(arrows(race({ x: a, y: b }))).toEqual(
    expect.arrayContaining(['race -->|"y"| b', "b --> first"]),
  );
});

test("branches and parallels label their arrows", () => {
  expect(arrows(branch(a, { x: parallel({ left: b, right: c }) }, { fallback: d }))).toEqual([
    'a -->|"otherwise"| d',
    'a -->|"x"| parallel',
    "b --> join",
    "c --> join",
    "d --> end",
    "join --> end",
    'parallel -->|"left"| b',
    'parallel -->|"right"| c',
    "start --> a",
  ]);
});

test("a loop points back to its first step", () => {
  expect(arrows(loop(sequential(a, b), { until: c, interval: 5 }))).toEqual([
    "a --> b",
    "b --> c",
    'c -->|"done"| end',
    'c -.->|"wait, then again"| a',
    "start --> a",
  ]);
});

test("a graph shows its edges, the conditional ones dotted", () => {
  const edges = [
    { from: "a", to: "b" },
    { from: "b", to: "a", when: () => true },
    { from: "b", to: "last", otherwise: true },
  ];
  expect(arrows(graph({ nodes: { a, b, last: c }, edges, start: "a" }))).toEqual([
    "a --> b",
    "b -.-> a",
    "b -.-> last: c",
    "last: c --> end",
    "start --> a",
  ]);
});

test("a name cannot leave its label", () => {
  const text = toMermaid(named('é"]\nclick n0 <b>`#1;\x1b'));
  expect(text).toContain('n1["é#34;#93;#10;click n0 #60;b#62;#96;#35;1#59;#27;"]');
});
