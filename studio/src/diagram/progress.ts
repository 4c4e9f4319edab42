import { nameAt } from "../../../src/core/path";
import type { ShapeJson } from "../api/types";
import type { History, Run } from "../chain/history";
import { isRound } from "../chain/path";
import type { Tone } from "../ui/status";

/** What has happened at one part of a flow, over all its rounds and items. */
export interface Place {
  /** How many steps ran at or below it, not counting the calls that they made. */
  runs: number;
  /** The one to show: that which most needs attention, or else the latest. */
  current: Run;
  /** Of a loop, its latest round; of a `forEach`, its latest item. Counts from 1. */
  reached: number;
  /** Of a graph, the `edgeId` of each edge that a condition chose. */
  chosen?: Set<string>;
}

/** By the path of a shape. A part that has not been entered is absent. */
export type Progress = Map<string, Place>;

export function edgeId(from: string, to: string): string {
  return JSON.stringify([from, to]);
}

type Stop = { path: string; reached: number };

const URGENCY: Partial<Record<Tone, number>> = { failed: 1, waiting: 2, running: 3, asking: 4 };

/** Matches the paths of a chain's events to the shape of its flow. */
export class Locator {
  readonly #kinds = new Map<string, string>();
  readonly #routes = new Map<string, Stop[]>();

  constructor(root: ShapeJson) {
    const shapes = [root];
    for (const { path, kind, children = [] } of shapes) {
      this.#kinds.set(path, kind);
      for (const child of children) shapes.push(child);
    }
  }

  /** The shapes that a path passes through, outermost first. */
  routeOf(path: string): Stop[] {
    let route = this.#routes.get(path);
    if (route) return route;
    route = [];
    let place = "";
    for (const segment of path.split("/")) {
      const parent = route.at(-1);
      const isItem = this.#kinds.get(place) === "forEach";
      if (parent?.path === place && (isItem || isRound(segment))) {
        parent.reached = Number(segment.replace("@", "")) + 1;
      }
      if (isRound(segment)) continue;
      place += `${place && "/"}${isItem ? "*" : segment}`;
      if (this.#kinds.has(place)) route.push({ path: place, reached: 0 });
    }
    this.#routes.set(path, route);
    return route;
  }

  progressOf({ steps, choices }: History): Progress {
    const progress: Progress = new Map();
    for (const run of steps) {
      for (const { path, reached } of this.routeOf(run.path)) {
        const place = progress.get(path) ?? { runs: 0, current: run, reached };
        if (place.runs++ === 0) progress.set(path, place);
        place.reached = reached;
        if ((URGENCY[run.tone] ?? 0) >= (URGENCY[place.current.tone] ?? 0)) place.current = run;
      }
    }
    for (const [path, key] of choices) {
      const place = progress.get(this.routeOf(path).at(-1)?.path ?? "");
      if (place) place.chosen = (place.chosen ?? new Set<string>()).add(edgeId(nameAt(path), key));
    }
    return progress;
  }
}

/** Of the places that one box stands for, the last that is unfinished, or else the last. */
export function latestOf(progress: Progress, paths: string[]): Place | undefined {
  const places = paths.flatMap((path) => progress.get(path) ?? []);
  return places.findLast(({ current }) => current.tone !== "done") ?? places.at(-1);
}
