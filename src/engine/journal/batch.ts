import type { ChainStatus } from "../../core/status.js";
import type { ChainEvent } from "../events.js";
import type { Frame } from "../frame.js";
import type { Commit, MemoryRow, StoredRequest } from "../store.js";
import { type Entry, openingOf, stateOf, storeEvents } from "./format.js";
import type { Journal } from "./journal.js";

/** While a chain runs, its tail may grow to this before a snapshot, however small its state. */
const LEAST_TAIL = 16_384;

function entryOf(
  { execution, values, lastFrame }: Journal,
  tree: Entry[3],
  frames: Iterable<Frame>,
  facts: Iterable<[string, unknown]>,
  events?: readonly ChainEvent[],
): string {
  const isSnapshot = events === undefined;
  const entry: Entry = [
    execution.seq,
    lastFrame,
    0,
    tree,
    [],
    [],
    storeEvents(events ?? [], values),
  ];
  for (const frame of frames) entry[4].push(stateOf(frame, values, isSnapshot));
  for (const [key, value] of facts) entry[5].push([key, values.toWire(value)]);
  entry[2] = values.lastBlob;
  return JSON.stringify(entry);
}

/** The changes that one commit will hold. */
export class Batch {
  /** Holds something other than streamed pieces. */
  edited = false;
  readonly tree: Entry[3] = [];
  readonly frames = new Set<Frame>();
  readonly facts: [string, unknown][] = [];
  readonly events: ChainEvent[] = [];
  readonly memory: MemoryRow[] = [];
  readonly opened: StoredRequest[] = [];
  readonly closed: string[] = [];
  read: number | undefined;
  status: ChainStatus | undefined;
  release: Commit["release"];
  progressed = false;
  durable = false;
  abandons = false;

  toCommit(journal: Journal): Commit {
    const { execution, values } = journal;
    const entry = entryOf(journal, this.tree, this.frames, this.facts, this.events);
    const commit: Commit = { position: journal.stored + 1, entry, at: execution.clock.now() };

    // Each snapshot is paid for by a tail at least as large, so their cost per entry stays flat.
    journal.tailSize += entry.length;
    if (
      journal.tailSize > Math.max(journal.snapshotSize, this.release ? LEAST_TAIL / 8 : LEAST_TAIL)
    ) {
      const frames = execution.root?.subtree() ?? [];
      commit.snapshot = entryOf(journal, frames.map(openingOf), frames, execution.facts);
      journal.snapshotSize = commit.snapshot.length;
      journal.tailSize = 0;
    }
    if (values.fresh.length > 0) commit.blobs = values.fresh.splice(0);
    if (this.memory.length > 0) commit.memory = this.memory;
    if (this.opened.length > 0) commit.opened = this.opened;
    if (this.closed.length > 0) commit.closed = this.closed;
    if (this.read !== undefined) commit.read = this.read;
    if (this.status !== undefined) commit.status = this.status;
    if (this.release) commit.release = this.release;
    if (this.progressed) commit.progressed = true;
    if (this.durable) commit.durable = true;
    return commit;
  }
}
