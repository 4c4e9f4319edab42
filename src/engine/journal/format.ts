import type { ChainEvent } from "../events.js";
import type { Frame, Note } from "../frame.js";
import { halted } from "../outcome.js";
import type { Store } from "../store.js";
import { Tally } from "../tally.js";
import type { Wait } from "../waits.js";
import type { Values, Wire } from "./values.js";

/** A frame joined the tree. The root's parent is 0. */
export type Opening = [id: number, parent: number, kind: string, key: string];

/** A frame left the tree: it ran to its end, was cut short, or is to be forgotten. */
export type Dropping = [id: number, how: typeof FORGOTTEN | typeof COMPLETE | typeof CUT];
export const FORGOTTEN = 0;
export const COMPLETE = 1;
export const CUT = 2;

export type Ending = "done" | "failed" | "exitLoop" | "stop";

type Counts = [name: string, count: number][];

/** A note as JSON. Where it says so, it leaves out what the frame's previous state has. */
export type StoredNote = Omit<Note, "emitted" | "took"> & {
  emitted?: Counts;
  took?: string[];
  /** Its wait is that of the previous state. */
  sameWait?: true;
  /** These lists add to those of the previous state. */
  adds?: ("emitted" | "took")[];
};

/** The whole of a frame's state. It replaces any earlier one. */
export type FrameState = [
  id: number,
  position: number,
  value: Wire,
  argument: Wire,
  note: StoredNote | null,
  ending?: Ending,
  outcome?: Wire,
];

/**
 * An event, with a path of 0 when it is that of the event before. The short form is one more piece
 * of text in the same reply. `elapsed` counts from the event before, and for the first from 0.
 */
export type StoredEvent =
  | [type: string, path: string | 0, elapsed: number, fields: Record<string, Wire>]
  | [elapsed: number, text: Wire];

/**
 * One journal entry, as JSON. A snapshot has the same form, with every live frame and every fact,
 * and no events. Changing this, `Note`, `Wait`, `Post` or `Wire` needs a new store format version.
 */
export type Entry = [
  lastSeq: number,
  lastFrame: number,
  lastBlob: number,
  tree: (Opening | Dropping)[],
  states: FrameState[],
  /** A value of `"u"` deletes the fact. */
  facts: [key: string, value: Wire][],
  events: StoredEvent[],
];

export function openingOf(frame: Frame): Opening {
  return [frame.id, frame.parent?.id ?? 0, frame.kind, frame.key];
}

/** The waits that are in the store. Each holds a whole question, too long to repeat. */
const storedWaits: WeakSet<Wait> = new WeakSet();

function storeNote(note: Note, whole: boolean): StoredNote {
  if (!note.wait && !note.emitted && !note.took) return note as StoredNote;
  const [emitted, took] = [note.emitted?.take(whole), note.took?.take(whole)];
  const stored: StoredNote = {
    ...note,
    emitted: emitted?.counts,
    took: took?.counts.map(([key]) => key),
  };
  if (emitted?.whole === false) stored.adds = ["emitted"];
  if (took?.whole === false) stored.adds = [...(stored.adds ?? []), "took"];
  if (note.wait && !whole && storedWaits.has(note.wait)) {
    return { ...stored, wait: undefined, sameWait: true };
  }
  if (note.wait) storedWaits.add(note.wait);
  return stored;
}

/** Fills in what `note` leaves to the frame's previous one, which it may use up. */
export function completeNote(note: StoredNote, previous: StoredNote | null | undefined): void {
  if (note.sameWait) note.wait = previous?.wait;
  for (const list of note.adds ?? []) {
    const all: unknown[] = previous?.[list] ?? [];
    for (const item of note[list] ?? []) all.push(item);
    Object.assign(note, { [list]: all });
  }
}

export function readNote({ sameWait, adds, emitted, took, ...note }: StoredNote): Note {
  if (note.wait) storedWaits.add(note.wait);
  return {
    ...note,
    emitted: emitted && new Tally(emitted),
    took: took && new Tally(took.map((key) => [key, 1])),
  };
}

/** With `whole`, the state relies on no earlier one. */
export function stateOf(frame: Frame, values: Values, whole: boolean): FrameState {
  const { id, position, outcome } = frame;
  const value = values.toWire(frame.value);
  const argument = values.toWire(frame.argument);
  const note = frame.note ? storeNote(frame.note, whole) : null;
  if (!frame.ended) return [id, position, value, argument, note];
  const halt = halted(outcome) && "value" in outcome ? outcome : undefined;
  const result = values.toWire(halt ? halt.value : outcome);
  return [id, position, value, argument, note, halt?.kind ?? "done", result];
}

function continues(event: ChainEvent, before: ChainEvent | undefined): boolean {
  if (event.type !== "message.delta" || before?.type !== "message.delta") return false;
  return event.messageId === before.messageId && !event.reasoning && !before.reasoning;
}

export function storeEvents(events: readonly ChainEvent[], values: Values): StoredEvent[] {
  return events.map((event, index) => {
    const before = events[index - 1];
    const elapsed = event.at - (before?.at ?? 0);
    if (continues(event, before)) {
      return [elapsed, values.toWire((event as ChainEvent<"message.delta">).text)];
    }
    const fields: Record<string, Wire> = {};
    for (const key in event) {
      if (key === "seq" || key === "type" || key === "chainId" || key === "path" || key === "at") {
        continue;
      }
      const value: unknown = event[key as keyof ChainEvent];
      if (value !== undefined) fields[key] = values.toWire(value);
    }
    return [event.type, event.path === before?.path ? 0 : event.path, elapsed, fields];
  });
}

/** An event whose fields are still in their stored form. */
export interface RawEvent {
  seq: number;
  type: string;
  path: string;
  at: number;
  fields: Record<string, Wire>;
}

export function rawEventsOf([lastSeq, , , , , , events]: Entry): RawEvent[] {
  let before: RawEvent = { seq: lastSeq - events.length, type: "", path: "", at: 0, fields: {} };
  return events.map((stored) => {
    const seq = before.seq + 1;
    if (stored.length === 2) {
      const fields = { ...before.fields, text: stored[1] };
      before = { ...before, seq, at: before.at + stored[0], fields };
    } else {
      const [type, path, elapsed, fields] = stored;
      before = {
        seq,
        type,
        path: path === 0 ? before.path : path,
        at: before.at + elapsed,
        fields,
      };
    }
    return before;
  });
}

const PAGE = 200;

/** Reads a journal a page at a time, from after position `after` up to position `until`. */
export async function* pagesOf(
  store: Store,
  chainId: string,
  after: number,
  until = Infinity,
): AsyncIterable<Entry[]> {
  for (let position = after; position < until; position += PAGE) {
    const page = await store.entries(chainId, position, Math.min(PAGE, until - position));
    if (page.length > 0) yield page.map((text) => JSON.parse(text) as Entry);
    if (page.length < PAGE) return;
  }
}
