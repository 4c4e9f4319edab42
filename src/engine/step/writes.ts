import type { Frame } from "../frame.js";
import type { Write } from "../memory.js";
import type { Attempt } from "./attempt.js";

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
export function commitWrites(attempt: Attempt, own: readonly Write[]): void {
  const taken: { call: Frame; writes: Write[] }[] = [];
  for (let caller = attempt.parent; caller; caller = caller.parent) {
    if (!caller.writes?.length) continue;
    const call = callOf(caller, attempt.frame);
    const earlier = caller.calls.writesBefore.get(call);
    const keys = new Set(own.map(({ key }) => key));
    const writes = caller.writes
      .slice(0, earlier)
      .filter((write) => !write.taken && keys.has(write.key));
    if (writes.length > 0) taken.unshift({ call, writes });
  }
  attempt.execution.memory.commit([...taken.flatMap(({ writes }) => writes), ...own]);
  for (const { call, writes } of taken) {
    for (const write of writes) write.taken = true;
    const keys = new Set([...(call.note?.took ?? []), ...writes.map(({ key }) => key)]);
    call.mark({ took: [...keys] });
  }
}

/** A step that is entered again has made its writes again. Those that `call` took must not repeat. */
export function dropTakenWrites({ writes }: Attempt, call: Frame): void {
  const took = call.note?.took;
  if (took) for (const write of writes ?? []) write.taken ||= took.includes(write.key);
}
