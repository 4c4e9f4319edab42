import { addUsage, NO_USAGE, type Usage } from "../../core/usage.js";
import type { ChainEvent } from "../../engine/events.js";
import { formatDuration, plural, table } from "../terminal/text.js";

/** One execution. Only steps have a status; the rest are the flows around them. */
export interface Branch {
  segment: string;
  path: string;
  status?: "running" | "done" | "paused" | "retrying" | "failed" | "aborted" | "interrupted";
  /** Time spent running, without pauses and retry delays. */
  ms: number;
  attempts: number;
  usage: Usage;
  children: Map<string, Branch>;
}

const STATUS_AFTER = {
  "step.start": "running",
  "step.finish": "done",
  "step.pause": "paused",
  "step.retry": "retrying",
  "step.error": "failed",
  "step.abort": "aborted",
} as const;

function blank(segment: string, path: string): Branch {
  return { segment, path, ms: 0, attempts: 0, usage: NO_USAGE, children: new Map() };
}

/** The branches from the root down to `path`, which are added as needed. */
function lineage(root: Branch, path: string): Branch[] {
  let parent = root;
  return path.split("/").map((segment) => {
    const own = parent === root ? segment : `${parent.path}/${segment}`;
    const child = parent.children.get(segment) ?? blank(segment, own);
    parent.children.set(segment, child);
    parent = child;
    return child;
  });
}

/**
 * Builds a chain's tree from its events. The root stands for the chain, and has no path. `isDriven`
 * says that a process has the chain, so a step without an end is still running.
 */
export async function treeOf(events: AsyncIterable<ChainEvent>, isDriven = false): Promise<Branch> {
  const root = blank("", "");
  const started = new Map<Branch, number>();
  for await (const event of events) {
    if (event.type === "model.usage") {
      for (const each of lineage(root, event.path)) each.usage = addUsage(each.usage, event.usage);
    } else if (event.type === "request.open") {
      // A step that waits for its parameters has not started.
      (lineage(root, event.path).at(-1) as Branch).status ??= "paused";
    } else if ("attempt" in event) {
      const step = lineage(root, event.path).at(-1) as Branch;
      if (event.type === "step.start") {
        if (step.status !== "paused" || step.attempts === 0) step.attempts++;
        started.set(step, event.at);
      } else {
        step.ms += event.at - (started.get(step) ?? event.at);
        started.delete(step);
      }
      step.status = STATUS_AFTER[event.type];
    }
  }
  for (const [step, since] of started) {
    if (isDriven) step.ms += Math.max(Date.now() - since, 0);
    else step.status = "interrupted";
  }
  return root;
}

export function describeTokens({ calls, totalTokens }: Usage): string {
  if (calls === 0) return "";
  return totalTokens === undefined ? "tokens unknown" : plural(totalTokens, "token");
}

function* rowsOf(branch: Branch, lead: string, indent: string): Generator<string[]> {
  // A flow with nothing but another flow in it shares that one's line.
  let shown = branch;
  let label = branch.segment;
  while (!shown.status && shown.children.size === 1) {
    shown = shown.children.values().next().value as Branch;
    label += `/${shown.segment}`;
  }
  const { status, ms, attempts, usage, children } = shown;
  const figures = status ? [formatDuration(ms), plural(attempts, "attempt")] : ["", ""];
  yield [lead + label, status ?? "", ...figures, describeTokens(usage)];
  let left = children.size;
  for (const child of children.values()) {
    const isLast = --left === 0;
    yield* rowsOf(child, indent + (isLast ? "└─ " : "├─ "), indent + (isLast ? "   " : "│  "));
  }
}

export function drawTree(root: Branch): string[] {
  return table([...root.children.values()].flatMap((branch) => [...rowsOf(branch, "", "")]));
}

/** Every step in the tree, parents first. */
export function* stepsOf(branch: Branch): Generator<Branch> {
  if (branch.status) yield branch;
  for (const child of branch.children.values()) yield* stepsOf(child);
}
