import { sameValue } from "../core/equal.js";
import { randomId } from "../core/ids.js";
import { deferred, ignore } from "../core/promises.js";
import { watchSignal } from "../core/signal.js";
import { ChainStatus, isFinal } from "../core/status.js";
import type { Chain, ChainOptions } from "../engine/chain/chain.js";
import type { Host } from "../engine/chain/host.js";
import { chainExists, seed } from "../engine/chain/local-host.js";
import type { ChainEvent, EventsOptions } from "../engine/events.js";
import type { Execution, Hearer } from "../engine/execution.js";
import { chooseVersion } from "../engine/journal/fit.js";
import type { Journal } from "../engine/journal/journal.js";
import { applyPost, cancellation, type Post } from "../engine/post.js";
import type { InputRequest } from "../engine/request.js";
import { mergeSettings, report, type Settings } from "../engine/settings.js";
import type { ChainHead } from "../engine/store.js";
import type { Drive } from "./drive.js";
import { chainNotFound, type Driver, type Loaded } from "./driver.js";
import { storedEvents } from "./stored-events.js";

function hasWork(head: ChainHead, now: number): boolean {
  if (head.lease !== "none" || head.unread || head.status <= ChainStatus.START) return true;
  return (head.wakeAt ?? Infinity) <= now;
}

/** A handle's side of a chain in a store. It drives the chain when it can, and otherwise waits. */
export class StoredHost implements Host {
  private readonly settings: Settings;
  /** The state on show: a draft until the chain is stored, then the newest this handle has seen. */
  private journal: Journal;
  private loaded: Loaded | undefined;
  private stored: Pick<ChainHead, "flow" | "labels"> | undefined;
  private starting: Promise<boolean> | undefined;
  private owner: Chain | undefined;
  private hearer: Hearer | undefined;
  private heard = 0;

  constructor(
    private readonly driver: Driver,
    private readonly id: string,
    private readonly flow: string | undefined,
    private readonly options: ChainOptions,
  ) {
    this.settings = mergeSettings(driver.options.settings, options);
    this.journal = driver.blank(id, this.settings);
  }

  get view(): Execution {
    return this.journal.execution;
  }

  get status(): ChainStatus {
    return this.journal.status;
  }

  get labels(): Readonly<Record<string, string>> {
    return this.stored?.labels ?? this.options.labels ?? {};
  }

  /** A request whose answer is still in the inbox is closed already. */
  get requests(): InputRequest[] {
    const { requests } = this.view.waits;
    const posts = this.loaded?.journal === this.journal ? this.loaded.posts : [];
    if (posts.some(({ type }) => type === "cancel")) return [];
    return requests.filter(
      ({ id }) => !posts.some((post) => "request" in post && post.request === id),
    );
  }

  attach(owner: Chain): void {
    this.owner = owner;
  }

  listen(hearer: Hearer): void {
    this.hearer = (event) => {
      if (event.seq <= this.heard) return;
      this.heard = event.seq;
      hearer(event);
    };
    this.view.listen(this.hearer);
  }

  events(options: EventsOptions): AsyncIterable<ChainEvent> {
    return storedEvents(this.driver, this.id, options);
  }

  async refresh(): Promise<void> {
    if (this.starting) await this.starting.catch(ignore);
    if (!(await this.reload()) && (this.stored || this.flow === undefined))
      throw chainNotFound(this.id);
  }

  async start(given: unknown, wait: boolean): Promise<void> {
    this.driver.checkOpen();
    const input = this.view.keep(given, "The chain's input");
    if (isFinal(this.status) && !this.stored) return;
    const isFirst = !this.stored && !this.starting;
    if (isFirst) this.starting = this.create(input, wait);
    const created = await this.starting?.finally(() => {
      this.starting = undefined;
    });
    if (!(isFirst && created)) {
      await this.refresh();
      const flow = this.stored?.flow;
      if (flow !== (this.flow ?? flow)) throw chainExists(this.id, `the flow "${flow}"`);
      if (!sameValue(this.view.input, input)) throw chainExists(this.id, "another input");
    }
    if (wait) await this.rest();
  }

  async send(post: Post, wait: boolean): Promise<boolean> {
    const { driver, id } = this;
    if (post.type === "cancel") {
      await undefined;
      driver.active.get(id)?.preempt(post);
    }
    // An answer or a retry has just been checked against a fresh state.
    if (post.type === "cancel" || post.type === "wakeUp") await this.refresh();
    const kept = this.view.keep(post, `The ${post.type}`);
    if (!this.stored) return this.applyToDraft(kept);
    const { loaded } = this;
    if (loaded && post.type !== "cancel" && this.hasFlow && !isFinal(this.status)) {
      await driver.bind(loaded);
    }
    const accepted = await driver.store.post(id, {
      data: this.journal.values.codec.encode(kept),
      at: this.view.clock.now(),
      request: post.type === "answer" ? post.request : undefined,
      status: post.type === "answer" || post.type === "retry" ? ChainStatus.START : undefined,
    });
    if (accepted) {
      driver.active.get(id)?.checkInbox();
      await this.notify(post.type);
    }
    if (accepted && wait && loaded) {
      await this.rest({
        ...loaded,
        head: { ...loaded.head, unread: true },
        posts: [...loaded.posts, kept],
      });
    } else {
      await this.refresh();
      if (wait && (accepted || post.type === "cancel")) await this.rest();
    }
    return accepted;
  }

  async watch(until: Promise<unknown> | undefined, fireTimers: boolean): Promise<void> {
    const { clock, waits } = this.view;
    const interrupt = deferred();
    let over = false;
    until?.then(() => {
      over = true;
      interrupt.resolve();
    });
    const deadline = fireTimers ? waits.nextDeadline : undefined;
    const stopTimer = deadline === undefined ? undefined : clock.at(deadline, interrupt.resolve);
    const look = async (): Promise<boolean> => {
      this.driver.checkOpen();
      const head = await this.driver.store.head(this.id);
      if (head?.entries !== this.journal.stored || head.status !== this.status) return true;
      return fireTimers && hasWork(head, clock.now());
    };
    await this.underSignal(async () => {
      try {
        let moved = false;
        while (!over && !moved) {
          moved = await this.driver.changes.lookOrWait(this.id, look, interrupt.promise);
        }
        if (!moved) return;
      } finally {
        stopTimer?.();
      }
      await this.reload(true);
      await this.rest();
    });
  }

  /** Drives the chain if it has work and is free, and does not wait for anyone else. */
  async work(): Promise<void> {
    if (!(await this.reload()) || !this.loaded) return;
    const { head } = this.loaded;
    if (head.lease === "held" || !hasWork(head, this.view.clock.now())) return;
    await (await this.claim(this.loaded))?.done;
  }

  private get hasFlow(): boolean {
    return this.driver.options.flows.has(this.stored?.flow ?? "");
  }

  private async create(input: unknown, wait: boolean): Promise<boolean> {
    const { driver, id, options } = this;
    const journal = driver.blank(id, this.settings);
    const { execution } = journal;
    const flow = this.flow as string;
    const version = await chooseVersion(journal, driver.versionsOf(flow));
    for (const [key, fact] of this.view.facts) execution.setFact(key, this.view.lend(fact));
    execution.input = execution.keep(this.view.lend(input), "The chain's input");
    execution.setFact("input", execution.input);
    execution.setFact("nonce", randomId());
    seed(execution, options);

    const lease = wait && !driver.options.scheduler ? driver.newLease(id) : undefined;
    const stored = { flow, labels: { ...options.labels } };
    const leased = lease && { token: lease.token, ms: driver.options.leaseMs };
    if (!(await driver.store.create({ id, ...stored }, journal.first(), leased))) return false;
    this.stored = stored;
    this.show(journal);
    if (!lease) {
      await this.notify("start");
      return true;
    }
    driver.checkOpen();
    const drive = driver.drive({ journal, version }, lease, { takeovers: 0, unread: false });
    if (options.signal?.aborted) drive.preempt(cancellation(options.signal.reason));
    drive.done.catch(ignore);
    this.own = drive;
    return true;
  }

  /** The drive that `create` began, until `rest` has taken its outcome. */
  private own: Drive | undefined;

  private async applyToDraft(post: Post): Promise<boolean> {
    if (isFinal(this.status)) return false;
    applyPost(this.view, post);
    if (post.type === "cancel") this.journal.status = ChainStatus.FINISHED_ABNORMAL;
    return true;
  }

  private async notify(cause: "start" | Post["type"]): Promise<void> {
    this.driver.changes.announce(this.id);
    // It is stored already, and a scheduler must find it by itself in any case.
    await this.driver.options.scheduler
      ?.notify(this.id, cause)
      .catch((e) => report(this.settings, e));
  }

  private show(journal: Journal): void {
    this.journal = journal;
    journal.execution.owner ??= this.owner;
    if (this.hearer) journal.execution.listen(this.hearer);
  }

  /** Returns whether the chain exists. With `tell`, listeners hear what happened meanwhile. */
  private async reload(tell = false): Promise<boolean> {
    const before = Math.max(this.heard, this.view.seq);
    const loaded = await this.driver.load(this.id, this.settings);
    if (!loaded) return false;
    this.stored = loaded.head;
    if (tell && this.hearer && loaded.journal.execution.seq > before) {
      for await (const event of this.events({ after: before })) {
        if (event.seq <= loaded.journal.execution.seq) this.hearer(event);
      }
    }
    const active = this.driver.active.get(this.id)?.journal;
    if (active && !active.fault && !active.released) {
      await active.commit();
      this.loaded = undefined;
      this.show(active);
    } else if (loaded.head.entries >= this.journal.stored) {
      this.loaded = loaded;
      this.show(loaded.journal);
    }
    return true;
  }

  private claim(seen: Loaded): Promise<Drive | undefined> {
    return this.driver.claim(seen, async (loaded) => {
      // Ending a chain needs none of its code, and is the way out when no version fits.
      const ends =
        loaded.posts.some(({ type }) => type === "cancel") || isFinal(loaded.head.status);
      if (!ends) await this.driver.bind(loaded);
      this.loaded = undefined;
      this.show(loaded.journal);
    });
  }

  private underSignal(work: () => Promise<void>): Promise<void> {
    const { signal } = this.options;
    if (!signal) return work();
    const cancel = (): void => {
      this.send(cancellation(signal.reason), false).catch((error) => report(this.settings, error));
    };
    if (signal.aborted && !isFinal(this.status)) cancel();
    return work().finally(watchSignal(signal, cancel));
  }

  /** Resolves when the chain is at rest, or when it is clear that nothing here can bring it there. */
  private rest(known = this.loaded): Promise<void> {
    return this.underSignal(async () => {
      const { driver, id, own } = this;
      this.own = undefined;
      if (await own?.done) return;
      let loaded = own ? undefined : known;
      for (;;) {
        const active = driver.active.get(id);
        if (active) {
          this.show(active.journal);
          await active.done;
          loaded = undefined;
        }
        if (!loaded && !(await this.reload(true))) throw chainNotFound(id);
        loaded ??= this.loaded;
        if (!loaded) continue;
        const { head, posts } = loaded;
        if (!hasWork(head, this.view.clock.now())) return;
        if (head.lease !== "held" && !driver.options.scheduler) {
          if (!this.hasFlow && !posts.some(({ type }) => type === "cancel")) {
            return void (await this.reload(true));
          }
          if (await (await this.claim(loaded))?.done) return;
        } else await this.untilChanged(head);
        loaded = undefined;
      }
    });
  }

  private async untilChanged(seen: ChainHead): Promise<void> {
    const look = async (): Promise<boolean> => {
      this.driver.checkOpen();
      const head = await this.driver.store.head(this.id);
      if (!head || head.lease !== seen.lease || !hasWork(head, this.view.clock.now())) return true;
      return this.hearer !== undefined && head.entries !== seen.entries;
    };
    while (!(await this.driver.changes.lookOrWait(this.id, look)));
  }
}
