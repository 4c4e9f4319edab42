import type { ChainEvent } from "../core/events.js";
import type { Entry, StoredEvent, Wire } from "./format.js";
import type { Values } from "./values.js";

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
