import { FlowError, quoteAll } from "../core/errors.js";
import { randomId } from "../core/ids.js";
import { Execution } from "../engine/execution.js";
import { type Classes, Codec } from "../engine/journal/codec.js";
import { chooseVersion } from "../engine/journal/fit.js";
import { Journal } from "../engine/journal/journal.js";
import { restore } from "../engine/journal/restore.js";
import type { Node } from "../engine/node.js";
import type { Post } from "../engine/post.js";
import { report, type Settings } from "../engine/settings.js";
import type { ChainHead, Lease, Store } from "../engine/store.js";
import { Changes, POLL_MS } from "./changes.js";
import { Drive } from "./drive.js";
import type { Scheduler } from "./scheduler.js";

/** A stored chain as read at one moment. */
export interface Loaded {
  readonly head: ChainHead;
  readonly journal: Journal;
  /** What was in its inbox. */
  readonly posts: readonly Post[];
  /** The version of the flow it will run on, once that has been checked. */
  version?: { node: Node; verdict: string };
}

export interface DriverOptions {
  readonly store: Store;
  readonly flows: ReadonlyMap<string, readonly Node[]>;
  readonly settings: Settings;
  readonly classes: Classes | undefined;
  readonly leaseMs: number;
  readonly scheduler: Scheduler | undefined;
}

export function chainNotFound(id: string): FlowError {
  const message = `There is no chain ${JSON.stringify(id)} in this store. Check the id and the store.`;
  return new FlowError("CHAIN_NOT_FOUND", message);
}

/** Loads chains, takes their leases, and looks after the leases and inboxes of those it drives. */
export class Driver {
  readonly store: Store;
  readonly changes: Changes;
  readonly active = new Map<string, Drive>();
  closed = false;
  private upkeep: (() => void) | undefined;

  constructor(readonly options: DriverOptions) {
    this.store = options.store;
    this.changes = new Changes(options.store);
  }

  checkOpen(): void {
    if (!this.closed) return;
    const message = "The runtime is closed. Its unfinished chains are stored, and can be resumed.";
    throw new FlowError("INVALID_STATE", message);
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

  async load(id: string, settings: Settings): Promise<Loaded | undefined> {
    this.checkOpen();
    const stored = await this.store.load(id);
    if (!stored) return undefined;
    const journal = this.blank(id, settings);
    await restore(journal, stored, (ids) => this.store.blobs(id, ids));
    const posts = stored.posts.map(({ data }) => journal.values.codec.decode(data) as Post);
    return { head: stored.head, journal, posts };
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

  newLease(chainId: string): Lease {
    return { chainId, token: randomId(8) };
  }

  /**
   * Takes the chain's lease and drives it, unless another process has it. `prepare` gets the state
   * that will be driven, and runs before anything does.
   */
  async claim(
    seen: Loaded,
    prepare: (loaded: Loaded) => Promise<void>,
  ): Promise<Drive | undefined> {
    const { id } = seen.head;
    if (this.active.has(id)) return undefined;
    await prepare(seen);
    this.checkOpen();
    const lease = this.newLease(id);
    const claimed = await this.store.claim(lease, this.options.leaseMs);
    if (!claimed) return undefined;
    let loaded: Loaded | undefined = seen;
    try {
      if (claimed.head.entries !== seen.head.entries || seen.journal.fault) {
        loaded = await this.load(id, seen.journal.execution.settings);
        if (!loaded) throw chainNotFound(id);
        await prepare(loaded);
      }
      this.checkOpen();
    } catch (error) {
      await this.store.renew([lease], 0).catch(() => []);
      throw error;
    }
    loaded.journal.status = claimed.head.status;
    return this.drive(loaded, lease, { takeovers: claimed.takeovers, unread: claimed.head.unread });
  }

  drive(
    { journal, version }: Pick<Loaded, "journal" | "version">,
    lease: Lease,
    claimed: { takeovers: number; unread: boolean },
  ): Drive {
    const { execution } = journal;
    if (version) {
      execution.use(version.node);
      if (execution.facts.get("fits") !== version.verdict)
        execution.setFact("fits", version.verdict);
    }
    const drive: Drive = new Drive(this.store, journal, lease, claimed, () => {
      if (this.active.get(lease.chainId) === drive) this.active.delete(lease.chainId);
      if (this.active.size > 0) return;
      this.upkeep?.();
      this.upkeep = undefined;
    });
    this.active.set(lease.chainId, drive);
    this.upkeep ??= this.startUpkeep();
    return drive;
  }

  /** One timer renews all leases and one reads all inboxes, however many chains are running. */
  private startUpkeep(): () => void {
    const { leaseMs, settings } = this.options;
    const every = (
      ms: number,
      work: (drives: Map<string, Drive>) => Promise<void>,
    ): (() => void) => {
      let busy = false;
      const timer = setInterval(
        async () => {
          if (busy) return;
          busy = true;
          await work(new Map(this.active)).catch((error) => this.closed || report(settings, error));
          busy = false;
        },
        Math.min(ms, 2 ** 31 - 1),
      );
      return () => clearInterval(timer);
    };
    const stops = [
      every(leaseMs / 3, async (drives) => {
        const leases = [...drives.values()].map(({ lease }) => lease);
        for (const id of await this.store.renew(leases, leaseMs)) drives.get(id)?.lose();
      }),
      every(POLL_MS, async (drives) => {
        const posts = await this.store.inbox([...drives.keys()]);
        for (const post of posts) drives.get(post.chainId)?.receive([post]);
      }),
    ];
    return () => {
      for (const stop of stops) stop();
    };
  }
}
