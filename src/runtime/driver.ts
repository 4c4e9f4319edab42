import { FlowError, quoteAll } from "../core/errors.js";
import { randomId } from "../core/ids.js";
import { ignore } from "../core/promises.js";
import { ChainStatus, isFinal } from "../core/status.js";
import { Execution } from "../engine/execution.js";
import { type Classes, Codec } from "../engine/journal/codec.js";
import { chooseVersion, type Version } from "../engine/journal/fit.js";
import { Journal } from "../engine/journal/journal.js";
import { restore } from "../engine/journal/restore.js";
import type { Node } from "../engine/node.js";
import type { Post } from "../engine/post.js";
import { report, type Settings } from "../engine/settings.js";
import type { ChainHead, ChainSummary, Lease, Store } from "../engine/store.js";
import { Changes } from "./changes.js";
import { worstStep } from "./crashes.js";
import { type Claim, Drive } from "./drive.js";
import { Quarantine } from "./quarantine.js";
import type { Scheduler } from "./scheduler.js";
import { startUpkeep } from "./upkeep.js";

/** A stored chain as read at one moment. */
export interface Loaded {
  readonly head: ChainHead;
  readonly journal: Journal;
  /** What was in its inbox. */
  readonly posts: readonly Post[];
  /** The version of the flow it will run on, once that has been checked. */
  version?: Version;
}

export interface DriverOptions {
  readonly store: Store;
  readonly flows: ReadonlyMap<string, readonly Node[]>;
  readonly settings: Settings;
  readonly classes: Classes | undefined;
  readonly leaseMs: number;
  readonly scheduler: Scheduler | undefined;
}

/** Is given the state that is about to be driven, before any of it runs. */
type Adopt = (journal: Journal) => void;

export function chainNotFound(id: string): FlowError {
  const message = `There is no chain ${JSON.stringify(id)} in this store. Check the id and the store.`;
  return new FlowError("CHAIN_NOT_FOUND", message);
}

export function runtimeClosed(): FlowError {
  const message = "The runtime is closed. Its unfinished chains are stored, and can be resumed.";
  return new FlowError("INVALID_STATE", message);
}

export function hasWork(head: ChainHead, now: number): boolean {
  if (head.lease !== "none" || head.unread || head.status <= ChainStatus.START) return true;
  return (head.wakeAt ?? Infinity) <= now;
}

/** Ending a chain needs none of its code, and is the way out when no version of it fits. */
export function isEnding({ head, journal, posts }: Loaded): boolean {
  if (isFinal(head.status) || journal.execution.error?.code === "CANCELLED") return true;
  return posts.some(({ type }) => type === "cancel");
}

/** Creates and loads chains, and takes their leases in order to drive them. */
export class Driver {
  readonly store: Store;
  readonly changes: Changes;
  readonly active = new Map<string, Drive>();
  /** How to have each of this runtime's workers look at a chain now. */
  readonly nudges = new Set<(chainId: string) => void>();
  /** From here on, a chain that was drained is not taken up again. */
  closing = false;
  closed = false;
  private readonly underWay = new Set<Promise<unknown>>();
  private readonly claims = new Map<string, Promise<Drive | undefined>>();
  private readonly quarantine = new Quarantine(() => this.active.values());
  private halted = false;
  private stopUpkeep: (() => void) | undefined;

  constructor(readonly options: DriverOptions) {
    this.store = options.store;
    this.changes = new Changes(options.store);
  }

  checkOpen(): void {
    if (this.closed) throw runtimeClosed();
  }

  versionsOf(flow: string): readonly Node[] {
    const versions = this.options.flows.get(flow);
    if (versions) return versions;
    const known = quoteAll([...this.options.flows.keys()]);
    const message = `There is no flow ${JSON.stringify(flow)} in this runtime. It has ${known}.`;
    throw new FlowError("FLOW_NOT_FOUND", message);
  }

  /** The journal of a chain with nothing in it yet. */
  blank(id: string, settings: Settings): Journal {
    const execution = new Execution(id, settings);
    const codec = new Codec(this.options.classes);
    execution.journal = new Journal(execution, this.store, codec, () => this.changes.announce(id));
    return execution.journal;
  }

  /** Does work on the store that closing the runtime, and a test clock, must wait for. */
  async using<T>(work: (store: Store) => Promise<T>): Promise<T> {
    this.checkOpen();
    const leave = this.options.settings.clock?.attend?.({ isBusy: true });
    const working = work(this.store);
    this.underWay.add(working);
    try {
      return await working;
    } finally {
      this.underWay.delete(working);
      leave?.();
    }
  }

  load(id: string, settings: Settings): Promise<Loaded | undefined> {
    return this.using(async (store) => {
      const stored = await store.load(id);
      if (!stored) return undefined;
      const journal = this.blank(id, settings);
      await restore(journal, stored, (ids) => store.blobs(id, ids));
      const posts = stored.posts.map(({ data }) => journal.values.codec.decode(data) as Post);
      return { head: stored.head, journal, posts };
    });
  }

  /** Picks the version of the flow to resume on, or throws why there is none. Writes nothing. */
  async bind(loaded: Loaded): Promise<void> {
    const { journal, head } = loaded;
    const { missingClass } = journal.values.codec;
    if (missingClass !== undefined) {
      const message = `Chain "${head.id}" holds an instance of "${missingClass}". Register that class in the Runtime's classes.`;
      throw new FlowError("NOT_STORABLE", message);
    }
    loaded.version ??= await chooseVersion(journal, this.versionsOf(head.flow));
  }

  /** Stores a new chain, and with `run` starts to drive it. */
  create(
    chain: Pick<ChainSummary, "id" | "flow" | "labels">,
    journal: Journal,
    run: boolean,
    adopt: Adopt,
  ): Promise<Drive | "queued" | "exists"> {
    return this.using(async (store) => {
      const version = await chooseVersion(journal, this.versionsOf(chain.flow));
      const lease = run ? newLease(chain.id) : undefined;
      const leased = lease && { token: lease.token, ms: this.options.leaseMs };
      if (!(await store.create(chain, journal.first(), leased))) return "exists";
      adopt(journal);
      if (!lease) return "queued";
      const claim = { lease, flow: chain.flow, awaited: true, takeovers: 0, unread: false };
      return this.drive({ journal, version }, claim);
    });
  }

  /**
   * Takes the chain's lease and drives it, or resolves to nothing if it cannot be had now. Callers
   * that come at once share one drive, which reads what each has posted.
   */
  async claim(
    seen: Loaded,
    settings: Settings,
    adopt: Adopt,
    by: "caller" | "worker",
  ): Promise<Drive | undefined> {
    const { id } = seen.head;
    const first = this.claims.get(id);
    if (first || this.active.get(id)?.isLive) {
      const shared = await first?.catch(ignore);
      if (shared) adopt(shared.journal);
      return shared || undefined;
    }
    const take = (): Promise<Drive | undefined> =>
      this.using(() => this.take(seen, settings, adopt, by === "caller"));
    const died = seen.head.lease === "expired" && !isEnding(seen);
    const deaths = died ? worstStep(seen.journal.execution).deaths : 0;
    const claim = this.quarantine.admit(id, { deaths, mayWait: by === "worker" }, take);
    this.claims.set(id, claim);
    return claim.finally(() => this.claims.delete(id));
  }

  /** Stops driving these chains as gently as `ms` allows, leaving them resumable. */
  async drain(chainIds: Iterable<string>, ms: number): Promise<void> {
    const ids = [...chainIds];
    this.quarantine.dismiss(ids);
    await Promise.all(ids.map((id) => this.active.get(id)?.drain(ms)));
  }

  /** Lets the steps that are running finish, and starts no other. For use just before closing. */
  halt(): void {
    this.closing = this.halted = true;
    for (const { execution } of this.active.values()) execution.suspended = true;
  }

  /** Refuses new work, and drains what is still here until `deadline`. */
  async close(deadline: number): Promise<void> {
    this.closed = true;
    this.quarantine.dismiss();
    await Promise.allSettled(this.underWay);
    await this.drain(this.active.keys(), Math.max(deadline - Date.now(), 0));
    this.changes.close();
  }

  private async take(
    seen: Loaded,
    settings: Settings,
    adopt: Adopt,
    awaited: boolean,
  ): Promise<Drive | undefined> {
    if (!isEnding(seen)) await this.bind(seen);
    const lease = newLease(seen.head.id);
    const claimed = await this.store.claim(lease, this.options.leaseMs);
    if (!claimed) return undefined;
    const { head, takeovers } = claimed;
    const loaded = await this.current(seen, head, settings).catch(async (error) => {
      await this.store.renew([lease], 0).catch(ignore);
      throw error;
    });
    loaded.journal.status = head.status;
    adopt(loaded.journal);
    return this.drive(loaded, { lease, flow: head.flow, awaited, takeovers, unread: head.unread });
  }

  /** `seen` will do unless the chain has moved since, or that copy of it has been driven. */
  private async current(seen: Loaded, head: ChainHead, settings: Settings): Promise<Loaded> {
    const unmoved = head.entries === seen.head.entries && head.createdAt === seen.head.createdAt;
    if (unmoved && !seen.journal.begun) return seen;
    const loaded = await this.load(head.id, settings);
    if (!loaded) throw chainNotFound(head.id);
    if (!isEnding(loaded)) await this.bind(loaded);
    return loaded;
  }

  private drive({ journal, version }: Pick<Loaded, "journal" | "version">, claim: Claim): Drive {
    const { execution } = journal;
    const { store, active, options } = this;
    execution.suspended = this.halted;
    if (version) {
      execution.use(version.node);
      const { verdict } = version;
      if (execution.facts.get("fits") !== verdict) execution.setFact("fits", verdict);
    }
    const drive: Drive = new Drive(store, journal, claim, () => {
      if (active.get(execution.id) === drive) active.delete(execution.id);
      if (active.size > 0) return;
      this.stopUpkeep?.();
      this.stopUpkeep = undefined;
    });
    // One that is still here had let its lease run out.
    active.get(execution.id)?.lose();
    active.set(execution.id, drive);
    this.stopUpkeep ??= startUpkeep(store, active, options.leaseMs, (error) => {
      if (!this.closed) report(options.settings, error);
    });
    return drive;
  }
}

function newLease(chainId: string): Lease {
  return { chainId, token: randomId(8) };
}
