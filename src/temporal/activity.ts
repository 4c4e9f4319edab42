import { waitAtMost } from "../core/promises.js";
import { ChainStatus, isFinal } from "../core/status.js";
import { drainWorker, type Engine } from "../runtime/index.js";
import type { Activities, Rest } from "./protocol.js";

export const HEARTBEAT_MS = 1000;
const LEASE_POLL_MS = 250;

/**
 * Drives the chain once, until it rests. While another process holds its lease this waits, because
 * Temporal may miss a dead worker's heartbeats before the lease runs out, or give up on a slow one.
 * Only the lease decides who drives, so a cancelled activity stops waiting but not driving.
 */
async function driveToRest(engine: Engine, chainId: string, isOver: () => boolean): Promise<Rest> {
  for (let driven = false; ; ) {
    const head = await engine.store.head(chainId);
    if (!head) return { ended: true };
    if (head.lease === "none") {
      if (isFinal(head.status)) return { ended: true };
      if (head.wakeAt === undefined && !head.unread) return { ended: false };
      // The `wakeAt` of these is by the clock of whoever wrote to the chain, which may be ahead.
      const isDue = head.unread || head.status === ChainStatus.READY;
      const dueIn = isDue ? 0 : Math.max(Math.ceil((head.wakeAt ?? 0) - engine.now()), 0);
      if (dueIn > 0 || driven) return { ended: false, dueIn };
    }
    if (isOver()) return { ended: false, dueIn: 0 };
    if (head.lease === "held" || driven) await waitAtMost(LEASE_POLL_MS);
    if (head.lease === "held" || isOver()) continue;
    await engine.drive(chainId);
    driven = true;
  }
}

/** The activities that one worker is running. */
export class RunningActivities {
  /** Chain ids, by the activity. An attempt that Temporal gave up on can overlap with its retry. */
  readonly running = new Map<Promise<Rest>, string>();
  stopping = false;

  constructor(private readonly engine: Engine) {}

  async activities(): Promise<Activities> {
    const { Context } = await import("@temporalio/activity");
    return {
      driveChain: async (chainId) => {
        const context = Context.current();
        const beating = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
        const isOver = (): boolean => this.stopping || context.cancellationSignal.aborted;
        const taken = driveToRest(this.engine, chainId, isOver);
        this.running.set(taken, chainId);
        try {
          return await taken;
        } catch (error) {
          // Temporal tries again for ever, on any worker. One may have a version of the flow that fits.
          if (Number.isInteger(Math.log2(context.info.attempt))) this.engine.report(error);
          throw error;
        } finally {
          clearInterval(beating);
          this.running.delete(taken);
        }
      },
    };
  }

  /** Resolves when every chain is at rest or handed back. */
  async drain(ms: number): Promise<void> {
    this.stopping = true;
    await drainWorker(this.engine, ms, () => [...this.running].map(([done, id]) => [id, done]));
  }
}
