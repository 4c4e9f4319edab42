import { type Duration, toMilliseconds } from "../core/duration.js";
import { FlowError } from "../core/errors.js";
import { checkCount, checkOptions } from "../core/options.js";
import { type Child, toNode } from "../engine/child.js";
import { type Flow, toFlow } from "../engine/flow.js";
import type { Frame } from "../engine/frame.js";
import { composite, labelOf, type Node, type Slot } from "../engine/node.js";
import { failure, halted } from "../engine/outcome.js";
import { numbered } from "../engine/path.js";
import { stepNode } from "../engine/step/spec.js";

export interface LoopOptions<O> {
  /** Asked after each round. A true result ends the loop. */
  until?: Child<O, unknown>;
  /** Default 100. May be `Infinity`. */
  maxIterations?: number;
  /** At the limit the loop fails with `LOOP_LIMIT`, unless this is `"return"`. */
  onLimit?: "fail" | "return";
  /** Simply runs this many rounds, unless `until` or `ctx.exitLoop` ends it sooner. */
  times?: number;
  /** A durable sleep between rounds. */
  interval?: Duration;
}

export const LOOP_OPTION_NAMES = ["until", "maxIterations", "onLimit", "times", "interval"];

function limitOf(options: LoopOptions<never>): { rounds: number; fails: boolean } {
  checkOptions("loop", options, LOOP_OPTION_NAMES);
  const { times, maxIterations, onLimit = "fail" } = options;
  if (onLimit !== "fail" && onLimit !== "return") {
    throw new FlowError("INVALID_FLOW", `onLimit must be "fail" or "return", not "${onLimit}".`);
  }
  const most = checkCount("maxIterations", maxIterations ?? (times === undefined ? 100 : Infinity));
  if (times === undefined || checkCount("times", times, 0) > most) {
    return { rounds: most, fails: onLimit === "fail" };
  }
  return { rounds: times, fails: false };
}

function sleeper(interval: Duration): Node {
  const ms = toMilliseconds(interval, "interval");
  return stepNode("interval", (_, ctx) => ctx.sleep(ms), undefined, {
    quiet: true,
    anonymous: true,
  });
}

export function loopNode(child: unknown, options: LoopOptions<never>): Node {
  const limit = limitOf(options);
  const counts = new Map<string, number>();
  const slot = (node: Node): Slot => ({ key: numbered(counts, labelOf(node)), node });
  const body = slot(toNode(child, "loop"));
  const until = options.until && slot(toNode(options.until, "until", "until"));
  const pause = options.interval === undefined ? undefined : slot(sleeper(options.interval));
  const slots = [body, until, pause].filter((each) => each !== undefined);

  return composite({ kind: "loop", slots, visits: "rounds" }, async (frame, input) => {
    let value = frame.position === 0 ? input : frame.value;
    const firstRound = (frame.note?.state as number | undefined) ?? 0;
    // A round that has begun is finished, even if a deploy has lowered the limit since.
    while (frame.position - firstRound < limit.rounds || frame.children) {
      const round = `@${frame.position}/`;
      if (!frame.find(round + body.key)) {
        const slept = pause && frame.position > 0 && (await frame.run(pause, undefined, round));
        if (halted(slept)) return slept;
        announce(frame);
      }
      value = await frame.run(body, value, round);
      const verdict = until && !halted(value) ? await frame.run(until, value, round) : undefined;
      const halt = halted(value) ? value : verdict;
      if (halted(halt)) return halt.kind === "exitLoop" ? halt.value : halt;
      if (verdict) return value;
      frame.advance(frame.position + 1, value);
    }
    if (!limit.fails) return value;
    const message =
      `Loop "${frame.path}" did not end within ${limit.rounds} rounds. Raise maxIterations, ` +
      'set onLimit: "return" to take the last output, or retry() for as many again.';
    // A retry counts its rounds from here. Ending now puts the mark and the failure in one commit.
    frame.mark({ state: frame.position });
    frame.end(failure(new FlowError("LOOP_LIMIT", message, { path: frame.path })));
    return frame.outcome;
  });
}

function announce(frame: Frame): void {
  const { execution } = frame;
  if (execution.observed)
    execution.publish("loop.iteration", frame.path, { iteration: frame.position });
}

/** Runs `body`, then asks `until`, round after round. Each output is the next round's input. */
export function loop<I, O extends I = never>(
  body: Child<I, O>,
  options: LoopOptions<NoInfer<O>> = {},
): Flow<I, O> {
  return toFlow(loopNode(body, options));
}
