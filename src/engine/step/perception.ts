import type { ChainEvent } from "../../core/events.js";
import { isWithin, withoutRounds } from "../../core/path.js";
import type { LiveFrame } from "../live-frame.js";

/** A step is the same step in every round, and wherever its name repeats among its siblings. */
function identityOf(path: string): string {
  return withoutRounds(path).replace(/#\d+$/, "");
}

/**
 * The events that others published between this step's last run and its first entry in this one.
 * Every re-entry sees the same list, so that it replays alike. Later events wait for its next run.
 */
export async function perceive(
  frame: LiveFrame,
  names: readonly string[],
): Promise<ChainEvent<"custom">[]> {
  const { events, facts, recorder } = frame.execution;
  const horizon = frame.marks.horizon ?? ([events.seq, recorder?.position ?? 0] as const);
  frame.mark.perceivesUpTo(horizon);
  const identity = identityOf(frame.path);
  const published = await events.customEvents(facts.perceivedBy(identity), horizon[0]);
  const isOwn = (path: string): boolean =>
    identityOf(path) === identity || isWithin(withoutRounds(path), withoutRounds(frame.path));
  return published.filter(({ name, path }) => names.includes(name) && !isOwn(path));
}

export function markPerceived({ marks, execution, path }: LiveFrame): void {
  if (marks.horizon) execution.facts.perceived(identityOf(path), marks.horizon);
}
