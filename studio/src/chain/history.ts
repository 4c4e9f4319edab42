import { StepFold, type StepRecord } from "../../../src/core/steps";
import type { ErrorJson, EventJson, Json, UsageJson } from "../api/types";
import type { Tone } from "../ui/status";
import { ancestorsOf } from "./path";
import { Transcript } from "./transcript";

type Step = StepRecord<ErrorJson>;

/** A step as the timeline shows it. */
export interface Run extends Pick<Step, "path" | "name" | "kind" | "startedAt" | "endedAt"> {
  /** How many other steps it runs inside. */
  depth: number;
  /** The steps that it ran, such as an agent's model calls. */
  calls: Run[];
  tone: Tone;
  attempt: number;
  /** Where it lies on the timeline's axis. */
  from: number;
  to?: number;
  input?: Json;
  output?: Json;
  errors: { seq: number; attempt: number; error: ErrorJson }[];
  usage?: UsageJson;
  model?: string;
}

/** The most of the axis that one pause takes, or a day's wait would flatten every step. */
const LONGEST_REST = 500;

const TONES: Record<Step["status"], Tone> = {
  running: "running",
  paused: "waiting",
  retrying: "waiting",
  done: "done",
  failed: "failed",
  aborted: "stopped",
  interrupted: "stopped",
};

/** What a chain's events add up to. Each event costs the same, however many came before. */
export class History {
  seq = 0;
  /** The `seq` of the last event that changed the chain's status or its questions. */
  turningPoint = 0;
  /** The length of the timeline's axis, in milliseconds. */
  elapsed = 0;
  readonly runs = new Map<string, Run>();
  /** The flow's own steps, in the order they began. */
  readonly steps: Run[] = [];
  /** The keys that branches and graph nodes chose. */
  readonly choices: [path: string, key: string][] = [];
  readonly transcript = new Transcript();
  readonly #fold = new StepFold<ErrorJson>();
  /** How many questions are open at or below each path. */
  readonly #questions = new Map<string, number>();
  #isAtRest = true;
  #lastAt: number | undefined;

  add(event: EventJson): void {
    const gap = Math.max(0, event.at - (this.#lastAt ?? event.at));
    this.elapsed += this.#isAtRest ? Math.min(gap, LONGEST_REST) : gap;
    this.#lastAt = event.at;
    this.seq = event.seq;
    this.transcript.add(event);

    const isQuestion = event.type === "request.open" || event.type === "request.close";
    if (isQuestion || event.type === "chain.status") this.turningPoint = event.seq;
    if (event.type === "chain.status") this.#isAtRest = event.status !== "START";
    if (event.type === "branch.select") this.choices.push([event.path, event.key]);
    for (const path of isQuestion ? ancestorsOf(event.path) : []) {
      const change = event.type === "request.open" ? 1 : -1;
      this.#questions.set(path, (this.#questions.get(path) ?? 0) + change);
    }
    for (const step of this.#fold.add(event)) this.#show(step);
    this.#addDetails(event);
  }

  #show({ path, name, kind, status, input, output, startedAt, endedAt }: Step): void {
    const tone = status === "paused" && this.#questions.get(path) ? "asking" : TONES[status];
    const to = endedAt === undefined ? undefined : this.elapsed;
    const shown = { name, kind, tone, input, output, startedAt, endedAt, to } as Run;
    const known = this.runs.get(path);
    if (known) return void Object.assign(known, shown);
    const caller = this.runs.get(ancestorsOf(path).findLast((each) => this.runs.has(each)) ?? "");
    const depth = caller ? caller.depth + 1 : 0;
    const run = { ...shown, path, depth, calls: [], attempt: 1, from: this.elapsed, errors: [] };
    this.runs.set(path, run);
    (caller?.calls ?? this.steps).push(run);
  }

  #addDetails(event: EventJson): void {
    const run = this.runs.get(event.path);
    if (!run) return;
    if ("attempt" in event) run.attempt = event.attempt;
    if ("error" in event)
      run.errors.push({ seq: event.seq, attempt: event.attempt, error: event.error });
    if (event.type === "step.finish") run.usage = event.usage;
    if (event.type !== "model.usage") return;
    // The model call, and the agent that made it.
    for (const path of ancestorsOf(event.path).slice(-2)) {
      const each = this.runs.get(path);
      if (each) each.model = event.model;
    }
  }
}
