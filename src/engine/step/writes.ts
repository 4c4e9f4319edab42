import type { Frame } from "../frame.js";
import type { Write } from "../memory.js";
import { Tally } from "../tally.js";
import type { Attempt } from "./attempt.js";

/** One attempt's memory writes that are not committed yet. */
export class Writes {
  /** How many it has made, including those that its calls have since committed. */
  made = 0;
  private readonly byKey = new Map<string, { place: number; write: Write }[]>();

  add(write: Write): void {
    const writes = this.byKey.get(write.key) ?? [];
    writes.push({ place: this.made++, write });
    this.byKey.set(write.key, writes);
  }

  keys(): Iterable<string> {
    return this.byKey.keys();
  }

  last(key: string): Write | undefined {
    return this.byKey.get(key)?.at(-1)?.write;
  }

  /** Its writes to `key`, in order, among the first `before` that it made. */
  to(key: string, before = Infinity): Write[] {
    return (this.byKey.get(key) ?? []).flatMap(({ place, write }) => (place < before ? write : []));
  }

  drop(key: string, before = Infinity): void {
    const later = this.byKey.get(key)?.filter(({ place }) => place >= before);
    if (later?.length) this.byKey.set(key, later);
    else this.byKey.delete(key);
  }
}

/** The uncommitted writes that `attempt` sees, the outermost step's first. */
export function visibleWrites(attempt: Attempt): Writes[] {
  const all: Writes[] = [];
  for (let step: Attempt | undefined = attempt; step; step = step.parent) {
    if (step.writes) all.unshift(step.writes);
  }
  return all;
}

export function pendingWrites(attempt: Attempt, key: string): Write[] {
  return visibleWrites(attempt).flatMap((writes) => writes.to(key));
}

export function addWrite(attempt: Attempt, write: Write): void {
  attempt.writes ??= new Writes();
  attempt.writes.add(write);
}

/** The call of `caller` through which `frame` runs. */
function callOf(caller: Attempt, frame: Frame): Frame {
  let call = frame;
  while (call.parent !== caller.frame) call = call.parent as Frame;
  return call;
}

/**
 * Commits a step's writes. What the steps above it had written to the same keys before calling it is
 * committed first: left pending, those writes would later undo or reorder the ones built on them.
 */
export function commitWrites(attempt: Attempt, own: Writes): void {
  const keys = [...own.keys()];
  const callers: { writes: Writes; call: Frame; before: number | undefined }[] = [];
  for (let caller = attempt.parent; caller; caller = caller.parent) {
    if (!caller.writes) continue;
    const call = callOf(caller, attempt.frame);
    callers.unshift({ writes: caller.writes, call, before: caller.calls.writesBefore.get(call) });
  }
  attempt.execution.memory.commit(
    keys.flatMap((key) => [
      ...callers.flatMap(({ writes, before }) => writes.to(key, before)),
      ...own.to(key),
    ]),
  );
  for (const { writes, call, before } of callers) {
    for (const key of keys.filter((each) => writes.to(each, before).length > 0)) {
      writes.drop(key, before);
      call.mark({ took: (call.note?.took ?? new Tally()).set(key, 1) });
    }
  }
}

/** A step that is entered again has made its writes again. Those that `call` took must not repeat. */
export function dropTakenWrites({ writes }: Attempt, call: Frame): void {
  for (const key of call.note?.took?.names() ?? []) writes?.drop(key);
}
