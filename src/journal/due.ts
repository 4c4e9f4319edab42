import type { DueQuery } from "./store.js";

/** Why a chain is due. A store keeps each flow's chains in one queue for each reason. */
export const Queue = {
  /** Its lease has expired. */
  orphaned: 0,
  /** It has an unread answer, wake-up, retry or cancel. */
  posted: 1,
  /** Its timer is due, or a process has handed it back. */
  timed: 2,
  /** It has never run. */
  new: 3,
} as const;

export interface DueChain {
  id: string;
  flow: string;
  queue: number;
  /** Its `wakeAt`, or when its lease expired. */
  since: number;
}

/**
 * The latest `wakeAt` that is due in a queue. A worker takes posted and new chains whatever their
 * time, since that is from the clock of another process, which may be ahead.
 */
export function dueUntil({ now, share }: DueQuery, queue: number): number {
  return share && queue !== Queue.timed ? Number.MAX_SAFE_INTEGER : now;
}

/** The queues that a query reads, other than that of orphans. */
export function queuesOf(query: DueQuery): [flow: string, queue: number, until: number][] {
  return [...new Set(query.flows)].flatMap((flow) =>
    [Queue.posted, Queue.timed, Queue.new].map((queue): [string, number, number] => [
      flow,
      queue,
      dueUntil(query, queue),
    ]),
  );
}

/** One flow's chains in the order to take them. Timed and new ones alternate, so neither starves. */
function lineOf(chains: readonly DueChain[], newFirst: boolean): DueChain[] {
  const inQueue = (wanted: number): DueChain[] => chains.filter(({ queue }) => queue === wanted);
  const [first, second] = newFirst ? [Queue.new, Queue.timed] : [Queue.timed, Queue.new];
  const alternating = [first, second]
    .flatMap((queue) => inQueue(queue).map((chain, place) => ({ chain, place })))
    .sort((a, b) => a.place - b.place);
  return [...inQueue(Queue.posted), ...alternating.map(({ chain }) => chain)];
}

/** Gives each next slot to the flow that would then have the fewest. */
function shareOut(chains: readonly DueChain[], query: DueQuery): DueChain[] {
  const { flows, share: { running, turn } = { running: [], turn: 0 } } = query;
  const newFirst = Math.floor(turn / flows.length) % 2 === 1;
  const bids = flows.flatMap((flow, index) =>
    lineOf(
      chains.filter((chain) => chain.flow === flow),
      newFirst,
    ).map((chain, place) => ({
      chain,
      slots: (running[index] ?? 0) + place,
      tie: (index + turn) % flows.length,
    })),
  );
  return bids.sort((a, b) => a.slots - b.slots || a.tie - b.tie).map(({ chain }) => chain);
}

/** The result of `Store.due`, from the first `limit` chains of each queue. */
export function chooseDue(heads: readonly DueChain[], query: DueQuery): string[] {
  const sorted = heads.toSorted((a, b) => a.since - b.since);
  const orphans = sorted.filter(({ queue }) => queue === Queue.orphaned);
  const rest = sorted.filter(({ queue }) => queue !== Queue.orphaned);
  const ordered = [...orphans, ...(query.share ? shareOut(rest, query) : rest)];
  return ordered.slice(0, query.limit).map(({ id }) => id);
}
