import { sameValue } from "../core/equal.js";
import { randomId } from "../core/ids.js";
import { ignore } from "../core/promises.js";
import { watchSignal } from "../core/signal.js";
import { ChainStatus, isFinal } from "../core/status.js";
import type { Chain } from "../engine/chain/chain.js";
import type { Host } from "../engine/chain/host.js";
import { chainExists, seed } from "../engine/chain/local-host.js";
import type { ChainOptions } from "../engine/chain/options.js";
import type { ChainEvent, EventsOptions } from "../engine/events.js";
import type { Execution, Hearer } from "../engine/execution.js";
import type { Journal } from "../engine/journal/journal.js";
import { applyPost, cancellation, type Post } from "../engine/post.js";
import type { InputRequest } from "../engine/request.js";
import { mergeSettings, report } from "../engine/settings.js";
import { Drive } from "./drive.js";
import { chainNotFound, type Driver, hasWork, type Loaded } from "./driver.js";
import { bringToRest, untilMoved } from "./rest.js";
import { type Found, Sight } from "./sight.js";
import { storedEvents } from "./stored-events.js";

/** A handle's side of a chain in a store: it turns the handle's calls into a creation or posts. */
export class StoredHost implements Host {
  private readonly sight: Sight;
  /** Calls made right after `execute` wait for this, so that they find the chain stored. */
  private creating: Promise<unknown> | undefined;
  /** What the last refresh found, against which an answer or a retry has been checked. */
  private checked: Found | undefined;

  constructor(
    private readonly driver: Driver,
    private readonly id: string,
    private readonly flow: string | undefined,
    private readonly options: ChainOptions,
  ) {
    this.sight = new Sight(driver, id, mergeSettings(driver.options.settings, options));
  }

  get view(): Execution {
    return this.sight.journal.execution;
  }

  get status(): ChainStatus {
    return this.sight.journal.status;
  }

  get labels(): Readonly<Record<string, string>> {
    return this.sight.stored?.labels ?? this.options.labels ?? {};
  }

  get requests(): InputRequest[] {
    return this.sight.requests;
  }

  attach(owner: Chain): void {
    this.sight.owner = owner;
  }

  listen(hearer: Hearer): void {
    this.sight.listen(hearer);
  }

  events(options: EventsOptions): AsyncIterable<ChainEvent> {
    return storedEvents(this.driver, this.id, options);
  }

  async refresh(): Promise<void> {
    await this.creating;
    this.checked = await this.sight.look();
    if (!this.checked && (this.sight.stored || !this.flow)) throw chainNotFound(this.id);
  }

  async start(given: unknown, wait: boolean): Promise<void> {
    const { driver, sight } = this;
    driver.checkOpen();
    if (isFinal(this.status) && !sight.stored) return;
    const journal = driver.blank(this.id, sight.settings);
    const { execution } = journal;
    execution.input = execution.keep(given, "The chain's input");
    const creating = sight.stored ? undefined : this.create(journal, wait);
    this.creating = creating ? Promise.allSettled([this.creating, creating]) : this.creating;
    const created = (await creating) ?? "exists";
    if (created === "exists") await this.join(execution.input);
    if (created instanceof Drive) return this.rest(created);
    if (created === "queued") await this.notify("start", wait);
    if (wait) await this.rest();
    else await this.heedSignal();
  }

  async send(post: Post, wait: boolean): Promise<boolean> {
    const { driver, sight, id } = this;
    const kept = this.view.keep(post, `The ${post.type}`);
    if (post.type === "cancel") {
      // The caller may be a listener, in the middle of a change to the state.
      await this.creating;
      driver.active.get(id)?.preempt(post);
    }
    if (post.type === "cancel" || post.type === "wakeUp") await this.refresh();
    if (!sight.stored) return this.applyToDraft(kept);

    const loaded = this.checked instanceof Drive ? undefined : this.checked;
    const accepted = await this.post(kept, loaded);
    if (accepted) await this.notify(post.type, wait);
    if (!wait || (!accepted && post.type !== "cancel")) await this.refresh();
    else if (!accepted || !loaded) await this.rest();
    else {
      const head = { ...loaded.head, unread: true };
      await this.rest({ ...loaded, head, posts: [...loaded.posts, kept] });
    }
    return accepted;
  }

  async watch(until: Promise<unknown> | undefined, fireTimers: boolean): Promise<void> {
    const { driver, sight } = this;
    await this.creating;
    if (!sight.stored) return void (await until);
    await this.waitFor(async () => {
      if (await untilMoved(driver, sight, until, fireTimers)) await bringToRest(driver, sight);
    });
  }

  /** Drives the chain if it has work and is free, and does not wait for anyone else. */
  async work(): Promise<void> {
    const { driver, sight } = this;
    const loaded = await driver.load(this.id, sight.settings);
    if (!loaded || loaded.head.lease === "held") return;
    if (!hasWork(loaded.head, this.view.clock.now())) return;
    sight.stored = loaded.head;
    await (await driver.claim(loaded, sight.settings, sight.show, "worker"))?.done;
  }

  private async create(journal: Journal, wait: boolean): ReturnType<Driver["create"]> {
    const { driver, sight, options, view: draft } = this;
    const { execution } = journal;
    // Wake-ups that were sent before the start.
    for (const [key, fact] of draft.facts) execution.setFact(key, draft.lend(fact));
    execution.setFact("input", execution.input);
    execution.setFact("nonce", randomId());
    seed(execution, options);
    const chain = { id: this.id, flow: this.flow as string, labels: { ...options.labels } };
    const run = wait && !driver.options.scheduler;
    return driver.create(chain, journal, run, () => {
      sight.stored = chain;
      sight.show(journal);
      if (run && options.signal?.aborted) applyPost(execution, cancellation(options.signal.reason));
    });
  }

  private async join(input: unknown): Promise<void> {
    await this.refresh();
    const flow = this.sight.stored?.flow;
    if (flow === undefined) throw chainNotFound(this.id);
    if (flow !== (this.flow ?? flow)) throw chainExists(this.id, `the flow "${flow}"`);
    if (!sameValue(this.view.input, input)) throw chainExists(this.id, "another input");
  }

  private applyToDraft(post: Post): boolean {
    if (isFinal(this.status)) return false;
    applyPost(this.view, post);
    if (post.type === "cancel") this.sight.journal.status = ChainStatus.FINISHED_ABNORMAL;
    return true;
  }

  /** A chain that this code could not resume refuses the post, and so stays as it was. */
  private post(post: Post, loaded: Loaded | undefined): Promise<boolean> {
    const { driver } = this;
    return driver.using(async (store) => {
      const resumes = loaded && post.type !== "cancel" && !isFinal(loaded.head.status);
      if (resumes && driver.options.flows.has(loaded.head.flow)) await driver.bind(loaded);
      return store.post(this.id, {
        data: this.sight.journal.values.codec.encode(post),
        at: this.view.clock.now(),
        request: post.type === "answer" ? post.request : undefined,
        status: post.type === "answer" || post.type === "retry" ? ChainStatus.START : undefined,
      });
    });
  }

  private async notify(cause: "start" | Post["type"], wait: boolean): Promise<void> {
    const { active, changes, nudges, options } = this.driver;
    changes.announce(this.id);
    active.get(this.id)?.checkInbox();
    if (!wait) for (const nudge of nudges) nudge(this.id);
    // It is stored already, and a scheduler must find it by itself in any case.
    await options.scheduler?.notify(this.id, cause).catch((e) => report(this.sight.settings, e));
  }

  private rest(start?: Found): Promise<void> {
    return this.waitFor(() => bringToRest(this.driver, this.sight, start));
  }

  /** While a call waits, the handle's signal cancels the chain and its listeners miss nothing. */
  private async waitFor(work: () => Promise<void>): Promise<void> {
    const { sight } = this;
    const { signal } = this.options;
    const cancel = (): unknown => this.heedSignal().catch((e) => report(sight.settings, e));
    const unwatch = signal && !signal.aborted ? watchSignal(signal, cancel) : ignore;
    sight.waiting++;
    try {
      if (signal?.aborted) await this.heedSignal();
      await work();
      await sight.feed?.caughtUp;
    } finally {
      sight.waiting--;
      unwatch();
    }
  }

  private async heedSignal(): Promise<void> {
    const { signal } = this.options;
    if (signal?.aborted && !isFinal(this.status))
      await this.send(cancellation(signal.reason), false);
  }
}
