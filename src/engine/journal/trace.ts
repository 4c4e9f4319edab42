import { withoutRounds } from "../path.js";
import type { Store } from "../store.js";
import { COMPLETE, FORGOTTEN, pagesOf } from "./format.js";

/** What a chain has entered at one place in its flow. Of a loop, only the latest round is kept. */
export interface Trace {
  readonly kind: string;
  /** It ran to its end, so nothing can be added to it. */
  complete: boolean;
  /** It is still part of the chain's state. */
  live: boolean;
  /** The constructor's own last state. */
  state?: unknown;
  /** By key without its round, in the order entered. */
  readonly children: Map<string, Trace>;
}

/** Replays a whole journal, running no user code. Returns the traces of live frames, by id. */
export async function readTraces(
  store: Store,
  chainId: string,
  entries: number,
): Promise<Map<number, Trace>> {
  const traces = new Map<number, Trace>();
  const places = new Map<number, [parent: Trace | undefined, key: string]>();
  for await (const page of pagesOf(store, chainId, 0, entries)) {
    for (const [, , , tree, states] of page) {
      for (const change of tree) {
        const [id] = change;
        if (change.length === 4) {
          if (change[2] === "wait") continue;
          const trace = { kind: change[2], complete: false, live: true, children: new Map() };
          const parent = traces.get(change[1]);
          const key = withoutRounds(change[3]);
          parent?.children.set(key, trace);
          traces.set(id, trace);
          places.set(id, [parent, key]);
          continue;
        }
        const trace = traces.get(id);
        const [parent, key = ""] = places.get(id) ?? [];
        if (trace) Object.assign(trace, { live: false, complete: change[1] === COMPLETE });
        if (change[1] === FORGOTTEN) parent?.children.delete(key);
        traces.delete(id);
        places.delete(id);
      }
      for (const [id, , , , note, ending] of states) {
        const trace = traces.get(id);
        if (!trace) continue;
        Object.assign(trace, { complete: ending === "done" && !note?.given, state: note?.state });
      }
    }
  }
  return traces;
}
