import type { ChainStatus } from "../../core/status.js";
import type { ChainEvent, EventsOptions } from "../events.js";
import type { Execution, Hearer } from "../execution.js";
import type { Post } from "../post.js";
import type { InputRequest } from "../request.js";
import type { Chain } from "./chain.js";

/** Passes a ready-made host to the `Chain` constructor in place of a flow. */
export const HOST: unique symbol = Symbol("host");

/** Where a chain's state lives: in this object, or in a Runtime's store. */
export interface Host {
  /** The state as last seen. */
  readonly view: Execution;
  readonly status: ChainStatus;
  readonly requests: InputRequest[];
  readonly labels: Readonly<Record<string, string>>;
  attach(owner: Chain): void;
  listen(hearer: Hearer): void;
  /** Starts the chain or joins it. Resolves at rest, or once it is stored if `wait` is false. */
  start(input: unknown, wait: boolean): Promise<void>;
  /** Resolves like `start`, to false if the post came too late. */
  send(post: Post, wait: boolean): Promise<boolean>;
  refresh(): Promise<void>;
  /** Waits for `until` or for the chain to move, whichever is first. */
  watch(until: Promise<unknown> | undefined, fireTimers: boolean): Promise<void>;
  events(options: EventsOptions): AsyncIterable<ChainEvent>;
}
