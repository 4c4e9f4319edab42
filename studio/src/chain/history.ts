import type { ErrorJson, EventJson, Json, UsageJson } from "../api/types";
import type { Tone } from "../ui/status";
import { ancestorsOf, nameAt } from "./path";
import { Transcript } from "./transcript";

/** One execution of a step, over all its attempts and pauses. */
export interface Run {
  path: string;
  name: string;
  /** `"question"` until it has an event of its own, which a tool's approval never has. */
  kind: string;
  /** How many other steps it runs inside. */
  depth: number;
  /** The steps that it ran, such as an agent's model calls. */
  calls: Run[];
  tone: Tone;
  attempt: number;
  startedAt: number;
  endedAt?: number;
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

const ENDINGS = {
  "step.finish": "done",
  "step.error": "failed",
  "step.abort": "stopped",
} as const;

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
  readonly #unfinished = new Set<Run>();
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

    switch (event.type) {
      case "step.start":
      case "step.pause":
      case "step.retry":
      case "step.finish":
      case "step.error":
      case "step.abort":
        return void this.#step(event);
      case "chain.status":
        return void this.#status(event);
      case "request.open":
      case "request.close":
        return void this.#question(event);
      case "branch.select":
        return void this.choices.push([event.path, event.key]);
      case "model.usage":
        // The model call, and the agent that made it.
        for (const path of ancestorsOf(event.path).slice(-2)) {
          const run = this.runs.get(path);
          if (run) run.model = event.model;
        }
    }
  }

  #step(event: Extract<EventJson, { attempt: number }>): void {
    const run = this.#runAt(event);
    Object.assign(run, { name: event.name, kind: event.kind, attempt: event.attempt });
    if (event.type === "step.start") run.input = event.input;
    if (event.type === "step.finish") {
      Object.assign(run, { output: event.output, usage: event.usage });
    }
    if ("error" in event) {
      run.errors.push({ seq: event.seq, attempt: event.attempt, error: event.error });
    }
    if (event.type === "step.start") this.#keepOpen(run, "running");
    else if (event.type === "step.retry") this.#keepOpen(run, "waiting");
    else if (event.type === "step.pause") {
      this.#keepOpen(run, this.#questions.get(run.path) ? "asking" : "waiting");
    } else this.#end(run, ENDINGS[event.type], event.at);
  }

  #status({ status, seq, at }: EventJson<"chain.status">): void {
    this.turningPoint = seq;
    this.#isAtRest = status !== "START";
    if (status !== "ERROR" && !status.startsWith("FINISHED")) return;
    // A step that was paused, or whose process died, gets no event of its own.
    for (const run of this.#unfinished) this.#end(run, "stopped", at);
  }

  #question(event: EventJson<"request.open" | "request.close">): void {
    this.turningPoint = event.seq;
    const change = event.type === "request.open" ? 1 : -1;
    for (const path of ancestorsOf(event.path)) {
      this.#questions.set(path, (this.#questions.get(path) ?? 0) + change);
    }
    const run = this.#runAt(event);
    if (event.type === "request.open") {
      if (run.kind === "question") run.input = event.request.details ?? event.request.question;
      this.#keepOpen(run, "asking");
    } else if (run.tone === "asking" && !this.#questions.get(run.path)) {
      if (event.reason === "withdrawn") this.#end(run, "stopped", event.at);
      else if (run.kind === "question") {
        run.output = event.variables;
        this.#end(run, "done", event.at);
      }
    }
  }

  #runAt({ path, at }: EventJson): Run {
    let run = this.runs.get(path);
    if (!run) {
      const caller = this.runs.get(ancestorsOf(path).findLast((each) => this.runs.has(each)) ?? "");
      run = {
        path,
        name: nameAt(path),
        kind: "question",
        depth: caller ? caller.depth + 1 : 0,
        calls: [],
        tone: "running",
        attempt: 1,
        startedAt: at,
        from: this.elapsed,
        errors: [],
      };
      this.runs.set(path, run);
      (caller?.calls ?? this.steps).push(run);
    }
    return run;
  }

  #keepOpen(run: Run, tone: Tone): void {
    Object.assign(run, { tone, endedAt: undefined, to: undefined });
    this.#unfinished.add(run);
  }

  #end(run: Run, tone: Tone, endedAt: number): void {
    Object.assign(run, { tone, endedAt, to: this.elapsed });
    this.#unfinished.delete(run);
  }
}
