import type { SavedChain } from "../engine/index.js";
import type { Entry, FrameState, Opening, Wire } from "./format.js";
import { completeState, isOpening, readFrame } from "./frames.js";
import type { StoredChain } from "./store.js";
import type { FetchBlobs, Values } from "./values.js";

/** A stored chain, decoded. */
interface Restored extends SavedChain {
  readonly lastFrame: number;
}

/** Rebuilds a chain from its snapshot and tail. Only the values that are still live are fetched. */
export async function restore(
  { snapshot, tail, memory }: StoredChain,
  values: Values,
  fetch: FetchBlobs,
): Promise<Restored> {
  const live = new Map<number, Opening>();
  const states = new Map<number, FrameState>();
  const facts = new Map<string, Wire>();
  let [seq, lastFrame, lastBlob] = [0, 0, 0];
  for (const text of snapshot === undefined ? tail : [snapshot, ...tail]) {
    const entry = JSON.parse(text) as Entry;
    [seq, lastFrame, lastBlob] = entry;
    for (const change of entry[3]) {
      if (isOpening(change)) live.set(change[0], change);
      else live.delete(change[0]);
    }
    for (const state of entry[4]) {
      completeState(state, states.get(state[0]));
      states.set(state[0], state);
    }
    for (const [name, wire] of entry[5]) {
      if (wire === "u") facts.delete(name);
      else facts.set(name, wire);
    }
  }

  const rows = memory.map((row) => JSON.parse(row.value) as Wire);
  const wires = [...facts.values(), ...rows];
  for (const [id, [, , value, argument, , , outcome = null]] of states) {
    if (live.has(id)) wires.push(value, argument, outcome);
  }
  values.continueAfter(lastBlob);
  const read = await values.reader(wires, fetch);
  return {
    seq,
    lastFrame,
    facts: [...facts].map(([name, wire]) => [name, read(wire)]),
    memory: memory.map(({ key, append }, index) => ({
      type: append ? "append" : "set",
      key: JSON.parse(key),
      value: read(rows[index] as Wire),
    })),
    frames: [...live.values()]
      .sort(([a], [b]) => a - b)
      .map((opening) => readFrame(opening, states.get(opening[0]), read)),
  };
}
