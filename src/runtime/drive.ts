import type { FlowError } from "../core/errors.js";
import { ignore, waitAtMost } from "../core/promises.js";
import { ChainStatus, isFinal } from "../core/status.js";
import { idlenessOf } from "../engine/activity.js";
import type { Execution } from "../engine/execution.js";
import type { Journal } from "../engine/journal/journal.js";
import { applyPost, type Post } from "../engine/post.js";
import type { Lease, Store, StoredPost } from "../engine/store.js";
import { countDeath, isUnderSuspicion } from "./crashes.js";

const { START } = ChainStatus;
/** A shorter retry delay is waited out under the lease. */
const LONG_DELAY_MS = 2000;
/** The `wakeAt` of a chain that any worker should go on with now, whatever its clock says. */
const AT_ONCE = 0;
/** When draining, a chain gets this long to come to rest before it is stopped between steps. */
const FINISH_MS = 2000;

/** A lease just taken, and how the chain stood. */
export interface Claim {
  readonly lease: Lease;
  readonly flow: string;
  /** A caller waits for the chain, so this process stays with it through retry delays. */
  readonly awaited: boolean;
  readonly takeovers: number;
  readonly unread: boolean;
}

/** One process's turn at a chain: from taking its lease until it is at rest, or lost. */
export class Drive {
  readonly execution: Execution;
  readonly lease: Lease;
  /** Resolves to false if the chain was left for another process. Rejects on a store fault. */
  readonly done: Promise<boolean>;
  readonly flow: string;
  readonly startedAt = performance.now();
  isOver = false;
  /** All that it is doing is to wait out a long retry delay, so it takes up no worker's slot. */
  isIdle = false;
  private awaited: boolean;
  private seqAtLastLook = -1;
  private read = 0;
  /** While the lease is being given up, posts stay in the inbox, where they make that fail. */
  private releasing = false;
  private errands: Promise<void> = Promise.resolve();
  private openErrands = 0;
  private advancing = false;

  constructor(
    private readonly store: Store,
    readonly journal: Journal,
    claim: Claim,
    onEnd: () => void,
  ) {
    this.execution = journal.execution;
    this.execution.onDue = () => this.errand(() => this.fireTimers());
    this.lease = claim.lease;
    this.flow = claim.flow;
    this.awaited = claim.awaited;
    journal.begin(claim.lease);
    const leave = this.execution.clock.attend?.(this);
    this.done = this.run(claim).finally(() => {
      this.isOver = true;
      leave?.();
      onEnd();
    });
    // Whoever began it may have something else to await first.
    this.done.catch(ignore);
  }

  /** Its state is still the chain's, as far as this process knows. */
  get isLive(): boolean {
    return !this.journal.fault && !this.journal.released;
  }

  /** It cannot come to rest without reading all that has been posted until now. */
  get isListening(): boolean {
    return this.isLive && !this.releasing;
  }

  /** It waits for the store, and not for steps. A test clock reads this. */
  get isBusy(): boolean {
    return !this.advancing || this.openErrands > 0;
  }

  get isUnderSuspicion(): boolean {
    return isUnderSuspicion(this.execution);
  }

  /** A caller now waits for it. */
  attend(): void {
    this.awaited = true;
  }

  /** Hands back a chain that has only waited to retry since the last look, to be due when that ends. */
  releaseIfIdle(): void {
    const { execution, journal } = this;
    const isStill = execution.seq === this.seqAtLastLook && this.openErrands === 0;
    this.seqAtLastLook = execution.seq;
    const idle = isStill && this.isListening ? idlenessOf(execution) : undefined;
    const isLong = idle !== undefined && idle.until - execution.clock.now() >= LONG_DELAY_MS;
    this.isIdle = isLong || (this.isIdle && idle !== undefined);
    if (!isLong || !idle.isReentrant || this.awaited) return;
    this.releasing = true;
    const next = Math.min(idle.until, execution.waits.nextDeadline ?? Infinity);
    journal.release(execution.unfinished ? AT_ONCE : next, true);
  }

  /** Stops the chain in `ERROR`. A step that finishes all the same is recorded. */
  stop(error: FlowError): void {
    const { execution } = this;
    if (!this.isListening || execution.error || execution.root?.ended) return;
    execution.fail(error);
    this.journal.progressed();
  }

  /** Resolves once its state has taken in the inbox, and is stored. */
  async sync(): Promise<void> {
    this.checkInbox();
    await this.errands;
    await this.journal.commit();
  }

  /** Applies posts that were read from the inbox. Those it has seen before are passed over. */
  receive(posts: readonly StoredPost[]): void {
    const { journal, execution } = this;
    for (const { number, data } of posts) {
      if (number <= this.read || this.releasing || journal.fault) continue;
      this.read = number;
      journal.consumed(number);
      applyPost(execution, journal.values.codec.decode(data) as Post);
    }
  }

  /** Applies a post from this process at once, ahead of its copy in the inbox. */
  preempt(post: Extract<Post, { type: "cancel" }>): void {
    if (!this.releasing) applyPost(this.execution, post);
  }

  /** The store no longer knows this lease. That is expected once it is being given up. */
  lose(): void {
    if (!this.releasing) this.journal.stop("lost");
  }

  checkInbox(): void {
    this.errand(() => this.readInbox());
  }

  /** Lets the chain come to rest or stop between steps, and after `ms` cuts its steps off. */
  async drain(ms: number): Promise<void> {
    const { execution, journal } = this;
    this.awaited = false;
    await waitAtMost(Math.min(ms, FINISH_MS), this.done);
    execution.suspended = true;
    await waitAtMost(Math.max(ms - FINISH_MS, 0), this.done);
    if (!this.releasing && !journal.fault) {
      this.releasing = true;
      // A post has been used up but not acted on, and only the status tells the next process so.
      if (execution.wanted && execution.status !== START && !isFinal(execution.status)) {
        execution.status = START;
        execution.publish("chain.status", "", { status: START });
      }
      await journal.release(AT_ONCE, true);
    }
    await this.done.catch(ignore);
  }

  private async run({ takeovers, unread }: Claim): Promise<boolean> {
    const { execution, journal } = this;
    journal.takenOver = takeovers > 0;
    execution.wanted ||= takeovers > 0 || execution.status <= START;
    const crashLoop = takeovers > 0 ? countDeath(execution, takeovers) : undefined;
    if (unread) this.checkInbox();
    if (execution.root) this.errand(() => this.fireTimers());
    await this.errands;
    if (crashLoop) this.stop(crashLoop);

    while (this.isLive) {
      // Each walk clears the alarm as it ends, but sleeps fall due while the next one runs, too.
      if (execution.root) execution.waits.setAlarm(execution.waits.nextDeadline);
      this.advancing = true;
      await execution.advance();
      this.advancing = false;
      while (this.openErrands > 0) await this.errands;
      if (journal.fault || execution.wanted) continue;
      this.releasing = true;
      execution.waits.setAlarm(undefined);
      await journal.release(this.wakeAt());
      if (journal.released) break;
      this.releasing = false;
      this.checkInbox();
      await this.errands;
    }
    // What was under way when a drain cut the steps off must land before the store is closed.
    await journal.commit();
    execution.onDue = undefined;
    execution.waits.setAlarm(undefined);
    if (!journal.released) await this.store.renew([this.lease], 0).catch(ignore);
    if (journal.fault && journal.fault !== "lost") throw journal.fault;
    return journal.released && execution.status !== START;
  }

  private wakeAt(): number | undefined {
    const { status, waits } = this.execution;
    if (status === START) return AT_ONCE;
    return isFinal(status) ? undefined : waits.nextDeadline;
  }

  /** Errands run one at a time, and the lease is not given up while one is open. */
  private errand(work: () => Promise<void>): void {
    if (!this.isListening) return;
    this.openErrands++;
    this.errands = this.errands
      .then(() => (this.journal.fault ? undefined : work()))
      .catch((fault) => this.journal.stop(fault))
      .then(() => void this.openErrands--);
  }

  private async readInbox(): Promise<void> {
    this.receive(await this.store.inbox([this.lease.chainId]));
  }

  /** A request expires through the inbox, so that the store decides a race with its answer. */
  private async fireTimers(): Promise<void> {
    const { execution, journal, store } = this;
    const { waits } = execution;
    const now = execution.clock.now();
    if ((waits.nextDeadline ?? Infinity) <= now) {
      const requests = waits.dueRequests(now);
      await journal.commit();
      for (const request of journal.fault ? [] : requests) {
        const data = journal.values.codec.encode({ type: "expire", request } satisfies Post);
        await store.post(execution.id, { data, at: now, request });
      }
      await this.readInbox();
      waits.fire(now);
    }
    waits.setAlarm(waits.nextDeadline);
  }
}
