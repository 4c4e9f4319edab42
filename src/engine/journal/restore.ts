import type { FlowError } from "../../core/errors.js";
import { ChainStatus } from "../../core/status.js";
import { Frame } from "../frame.js";
import { exit, failure } from "../outcome.js";
import type { StoredChain } from "../store.js";
import {
  completeNote,
  type Ending,
  type Entry,
  type FrameState,
  type Opening,
  readNote,
} from "./format.js";
import type { Journal } from "./journal.js";
import type { FetchBlobs, Wire } from "./values.js";

function outcomeOf(ending: Ending, value: unknown): unknown {
  if (ending === "done") return value;
  return ending === "failed" ? failure(value as FlowError) : exit(ending, value);
}

/** Rebuilds an execution from its snapshot and tail. Only the values still live are fetched. */
export async function restore(
  journal: Journal,
  stored: StoredChain,
  fetch: FetchBlobs,
): Promise<void> {
  const { execution, values } = journal;
  const live = new Map<number, Opening>();
  const states = new Map<number, FrameState>();
  const facts = new Map<string, Wire>();
  const { snapshot, tail } = stored;
  for (const text of snapshot === undefined ? tail : [snapshot, ...tail]) {
    const entry = JSON.parse(text) as Entry;
    [execution.seq, journal.lastFrame, values.lastBlob] = entry;
    for (const change of entry[3]) {
      if (change.length === 4) live.set(change[0], change);
      else live.delete(change[0]);
    }
    for (const state of entry[4]) {
      if (state[4]) completeNote(state[4], states.get(state[0])?.[4]);
      states.set(state[0], state);
    }
    for (const [key, wire] of entry[5]) {
      if (wire === "u") facts.delete(key);
      else facts.set(key, wire);
    }
  }
  journal.stored = stored.head.entries;
  journal.createdAt = stored.head.createdAt;
  journal.status = stored.head.status;
  journal.snapshotSize = snapshot?.length ?? 0;
  journal.tailSize = tail.reduce((size, text) => size + text.length, 0);

  const memory = stored.memory.map((row) => JSON.parse(row.value) as Wire);
  const wires = [...facts.values(), ...memory];
  for (const [id, [, , value, argument, , , outcome = null]] of states) {
    if (live.has(id)) wires.push(value, argument, outcome);
  }
  const read = await values.reader(wires, fetch);

  for (const [key, wire] of facts) execution.facts.set(key, read(wire));
  execution.input = execution.facts.get("input");
  execution.status =
    (execution.facts.get("status") as ChainStatus | undefined) ?? ChainStatus.READY;
  stored.memory.forEach(({ key, append }, index) => {
    execution.memory.apply(JSON.parse(key), read(memory[index] as Wire), append);
  });

  const frames = new Map<number, Frame>();
  for (const [id, parent, kind, key] of [...live.values()].sort(([a], [b]) => a - b)) {
    const frame = new Frame(execution, frames.get(parent), kind, key);
    frames.set(id, frame);
    frame.id = id;
    if (parent === 0) execution.root = frame;
    const state = states.get(id);
    if (!state) continue;
    const [, position, value, argument, note, ending, outcome = null] = state;
    frame.position = position;
    frame.value = read(value);
    frame.argument = read(argument);
    frame.note = note ? readNote(note) : undefined;
    frame.ended = ending !== undefined;
    frame.outcome = ending && outcomeOf(ending, read(outcome));
    if (!frame.note?.wait) continue;
    if (!frame.note.wait.withdrawn && !frame.ended) execution.waits.open.add(frame);
  }
}
