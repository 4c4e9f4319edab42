import { sameValue } from "../../core/equal.js";
import { FlowError } from "../../core/errors.js";
import { type Deferred, deferred } from "../../core/promises.js";
import { watchSignal } from "../../core/signal.js";
import { ChainStatus, isFinal } from "../../core/status.js";
import { toNode } from "../child.js";
import type { ChainEvent, EventsOptions } from "../events.js";
import { Execution, type Hearer } from "../execution.js";
import { applyPost, cancellation, type Post } from "../post.js";
import type { InputRequest } from "../request.js";
import type { Chain } from "./chain.js";
import type { Host } from "./host.js";
import type { ChainOptions } from "./options.js";

export function chainExists(id: string, difference: string): FlowError {
  return new FlowError(
    "CHAIN_EXISTS",
    `Chain "${id}" already exists with ${difference}. A chain is one run: use a new id for a new one.`,
  );
}

/** Gives a new chain its first memory entries and its budget. */
export function seed(execution: Execution, { memory, budget }: ChainOptions): void {
  if (memory) execution.memory.seed(memory);
  if (budget) execution.setFact("budget", { ...budget });
}

/** Holds a chain in this process's memory, with its own timers. */
export class LocalHost implements Host {
  readonly view: Execution;
  private started = false;
  private driving: Promise<void> | undefined = undefined;
  private history: ChainEvent[] | undefined = undefined;
  private moved: Deferred | undefined = undefined;
  private heard: Deferred | undefined = undefined;
  private unwatch: (() => void) | undefined = undefined;

  /** `flow.run` keeps no history, so that steps nobody listens to build no events. */
  constructor(
    private readonly flow: unknown,
    private readonly options: ChainOptions,
    keepsHistory: boolean,
  ) {
    this.view = new Execution(options.id, options);
    this.view.onDue = () => this.onDue();
    if (keepsHistory) this.keepHistory();
    seed(this.view, options);
  }

  get status(): ChainStatus {
    return this.view.status;
  }

  get requests(): InputRequest[] {
    return this.view.waits.requests;
  }

  get labels(): Readonly<Record<string, string>> {
    return this.options.labels ?? {};
  }

  attach(owner: Chain): void {
    this.view.owner = owner;
  }

  listen(hearer: Hearer): void {
    this.view.listen(hearer);
  }

  /** `flow.run` has returned. If the chain can go on, someone may now hold it as `error.chain`. */
  detach(): void {
    this.unwatch?.();
    this.unwatch = undefined;
    if (!isFinal(this.status)) this.keepHistory();
  }

  start(input: unknown, wait: boolean): Promise<void> {
    const { view } = this;
    if (!this.started) {
      view.use(toNode(this.flow, "Chain"));
      this.started = view.wanted = true;
      view.input = input;
    } else if (!sameValue(view.input, input)) throw chainExists(view.id, "another input");
    const driving = this.drive();
    return wait ? driving : Promise.resolve();
  }

  async send(post: Post, wait = true): Promise<boolean> {
    // The caller may be a listener, in the middle of a change to the state.
    await undefined;
    if (isFinal(this.status)) return false;
    if (post.type === "answer" && !this.requests.some(({ id }) => id === post.request))
      return false;
    applyPost(this.view, post);
    const driving = this.drive();
    if (wait) await driving;
    return true;
  }

  async refresh(): Promise<void> {}

  async watch(until: Promise<unknown> | undefined): Promise<void> {
    this.moved ??= deferred();
    await (until ? Promise.race([until, this.moved.promise]) : this.moved.promise);
    while (this.driving) await this.driving;
  }

  async *events({ after = 0, follow, signal }: EventsOptions): AsyncIterable<ChainEvent> {
    const history = this.keepHistory();
    const unwatch = signal && watchSignal(signal, () => this.heard?.resolve());
    try {
      let index = history.findLastIndex(({ seq }) => seq <= after) + 1;
      const end = follow ? Infinity : history.length;
      while (index < end && !signal?.aborted) {
        const event = history[index];
        if (event) {
          index++;
          if (event.seq > after) yield event;
        } else if (isFinal(this.status)) return;
        else {
          const heard = this.heard ?? deferred();
          this.heard = heard;
          await heard.promise;
          if (this.heard === heard) this.heard = undefined;
        }
      }
    } finally {
      unwatch?.();
    }
  }

  private keepHistory(): ChainEvent[] {
    if (this.history) return this.history;
    const history: ChainEvent[] = [];
    this.history = history;
    this.view.listen((event) => {
      history.push(event);
      this.heard?.resolve();
    });
    return history;
  }

  private onDue(): void {
    const { waits, clock } = this.view;
    const now = clock.now();
    waits.fire(now);
    for (const request of waits.dueRequests(now)) waits.expire(request);
    waits.setAlarm(waits.nextDeadline);
    this.drive();
  }

  private drive(): Promise<void> {
    if (this.driving) return this.driving;
    if (!this.view.wanted) return Promise.resolve();
    const { signal } = this.options;
    if (signal?.aborted) applyPost(this.view, cancellation(signal.reason));
    else if (signal) {
      this.unwatch ??= watchSignal(signal, () => this.send(cancellation(signal.reason), false));
    }
    this.driving = this.view.advance().then(() => {
      this.driving = undefined;
      if (this.view.wanted) return this.drive();
      if (this.status >= ChainStatus.ERROR) {
        this.unwatch?.();
        this.unwatch = undefined;
      }
      this.moved?.resolve();
      this.moved = undefined;
      return undefined;
    });
    return this.driving;
  }
}
