import type { ChainEvent } from "../events.js";
import type { Execution } from "../execution.js";
import type { Frame, Note } from "../frame.js";
import { isWithin, withoutRounds } from "../path.js";
import type { Attempt } from "./attempt.js";

type Horizon = NonNullable<Note["horizon"]>;

/** A step is the same step in every round, and wherever its name repeats among its siblings. */
function identityOf(path: string): string {
  return withoutRounds(path).replace(/#\d+$/, "");
}

function factKey(frame: Frame): string {
  return `perceived:${identityOf(frame.path)}`;
}

function customEventsAfter(execution: Execution, seq: number): ChainEvent<"custom">[] {
  const events = execution.customEvents ?? [];
  return events.slice(events.findLastIndex((event) => event.seq <= seq) + 1);
}

/**
 * The events that others published between this step's last run and its first entry in this one.
 * Every re-entry sees the same list, so that it replays alike; later events wait for its next run.
 */
export async function perceive(
  { frame, execution }: Attempt,
  names: readonly string[],
): Promise<ChainEvent<"custom">[]> {
  const { journal } = execution;
  const horizon: Horizon = frame.note?.horizon ?? [execution.seq, journal?.stored ?? 0];
  frame.mark({ horizon });
  const [until] = horizon;
  const [after, entry] = (execution.facts.get(factKey(frame)) as Horizon | undefined) ?? [0, 0];
  const events = journal
    ? await journal.customEvents(entry, after, until)
    : customEventsAfter(execution, after);
  const isOwn = (path: string): boolean =>
    identityOf(path) === identityOf(frame.path) ||
    isWithin(withoutRounds(path), withoutRounds(frame.path));
  return events.filter(
    ({ seq, name, path }) => seq <= until && names.includes(name) && !isOwn(path),
  );
}

export function markPerceived(frame: Frame): void {
  if (frame.note?.horizon) frame.execution.setFact(factKey(frame), frame.note.horizon);
}
