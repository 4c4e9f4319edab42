import { CONTENDERS } from "../contenders.js";
import { TIMED } from "../workloads.js";

const MB = 2 ** 20;
/** Ten times the work counts as flat when a unit of it costs at most this many times as much. */
const FLAT = 1.5;

const figure = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
const titleOf = (contender) => CONTENDERS[contender].title;
const costOf = (result) => result?.bytes ?? result?.cpu ?? result?.wall;

/** A verdict's `best` is the peer that it compares with, and its `ratio` their cost over ours. */
function against(results, peers = Object.keys(results)) {
  const [best] = peers
    .filter((peer) => peer !== "batonflow" && peer !== "floor" && costOf(results[peer]))
    .sort((a, b) => costOf(results[a]) - costOf(results[b]));
  return { best, ratio: costOf(results[best]) / costOf(results.batonflow) };
}

function judgeTimed(name, all) {
  const { title, unit, faster, timesFloor, flatWith } = TIMED[name];
  const results = all[name];
  const ours = costOf(results.batonflow);
  const { best, ratio } = against(results);
  const targets = [];
  if (faster && best) targets.push([`${faster}×`, ratio >= faster]);
  if (timesFloor && results.floor) {
    const times = ours / costOf(results.floor);
    targets.push([`within ${timesFloor}× the floor (${figure(times)}×)`, times <= timesFloor]);
  }
  if (all[flatWith]) {
    const growth = ours / costOf(all[flatWith].batonflow);
    targets.push([`flat (${figure(growth)}× the cost at 1,000)`, growth <= FLAT]);
  }
  return { title: `${title}, a ${unit}`, best, ratio, targets };
}

const JUDGES = {
  heap(results) {
    const { best, ratio } = against(results, ["langchain"]);
    const targets = best ? [["less than LangChain", ratio > 1]] : [];
    return { title: "Heap for 1,000 runs in flight", ...against(results), targets };
  },
  import(results) {
    const { best, ratio } = against(results, ["langgraph"]);
    return { title: "Cold import", best, ratio, targets: best ? [["10×", ratio > 10]] : [] };
  },
  size: (results) => ({
    title: "Installed size, with SQLite",
    ...against(results),
    targets: [],
  }),
  types: (results) => ({
    title: "Type-check of a 30-step flow",
    targets: [["1 s", costOf(results.batonflow) <= 1e6]],
  }),
};

function duration(microseconds) {
  const [scale, unit] = microseconds < 1000 ? [1, "µs"] : [1000, "ms"];
  return `${figure(microseconds / scale)} ${unit}`;
}

function cell(result) {
  if (!result) return "";
  if (result.over) return `over ${duration(result.over)}`;
  if (result.bytes !== undefined) return `${figure(result.bytes / MB)} MB`;
  if (result.cpu === undefined) return duration(result.wall);
  return `${duration(result.cpu)} (${duration(result.wall)})`;
}

const table = (head, rows) =>
  [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");

/** Two Markdown tables from results by workload: the verdicts, then every contender's figures. */
export function report(all) {
  const judged = Object.entries(all).map(([name, results]) => ({
    results,
    ...(name in TIMED ? judgeTimed(name, all) : JUDGES[name](results)),
  }));
  const verdicts = judged
    .filter(({ results }) => results.batonflow)
    .map(({ title, results, best, ratio, targets }) => [
      title,
      cell(results.batonflow),
      best ? `${titleOf(best)}: ${cell(results[best])}` : "",
      ratio ? `${figure(ratio)}×` : "",
      targets.map(([target]) => target).join("; "),
      targets.map(([, met]) => (met ? "met" : "**missed**")).join("; "),
    ]);
  const others = Object.keys(CONTENDERS).filter(
    (name) => name !== "batonflow" && judged.some(({ results }) => results[name]),
  );
  const details = judged
    .filter(({ results }) => others.some((name) => results[name]))
    .map(({ title, results }) => [title, ...others.map((name) => cell(results[name]))]);
  const tables = [
    [["Workload", "Batonflow", "Compared with", "Ratio", "Target", "Verdict"], verdicts],
    [["Workload", ...others.map(titleOf)], details],
  ];
  return tables
    .filter(([, rows]) => rows.length > 0)
    .map(([head, rows]) => table(head, rows))
    .join("\n\n");
}
