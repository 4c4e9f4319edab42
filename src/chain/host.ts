import { FlowError } from "../core/errors.js";
import type { ChainEvent, EventsOptions } from "../core/events.js";
import type { ChainWait, InputRequest } from "../core/request.js";
import type { ChainStatus } from "../core/status.js";
import type { StepRecord } from "../core/steps.js";
import type { Budget } from "../core/usage.js";
import type { Execution, Post, Subscriber } from "../engine/index.js";

/** Where a chain's state lives: in this object, or in a Runtime's store. A `Chain` is a handle on one. */
export abstract class Host {
  /** The state as last seen. */
  abstract readonly execution: Execution;
  abstract readonly flow: string;
  abstract readonly status: ChainStatus;
  /** The `seq` of the last event that the state as last seen includes. */
  abstract readonly seq: number;
  abstract readonly labels: Readonly<Record<string, string>>;
  abstract readonly requests: InputRequest[];
  abstract readonly waits: ChainWait[];
  /** The `Chain` that listeners inside the flow receive. */
  handle: object | undefined = undefined;

  abstract subscribe(subscriber: Subscriber): void;
  /** Starts the chain or joins it. Resolves at rest, or once it is stored if `wait` is false. */
  abstract start(input: unknown, wait: boolean): Promise<void>;
  /** Resolves like `start`, to false if the post came too late. */
  abstract send(post: Post, wait: boolean): Promise<boolean>;
  /** Runs whatever is due, and resolves at rest. */
  abstract proceed(): Promise<void>;
  abstract refresh(): Promise<void>;
  /** Waits for `until` or for the chain to move, whichever is first. */
  abstract watch(until: Promise<unknown> | undefined, fireTimers: boolean): Promise<void>;
  abstract events(options: EventsOptions): AsyncIterable<ChainEvent>;
  abstract steps(): Promise<StepRecord[]>;
}

export function chainExists(id: string, difference: string): FlowError {
  return new FlowError(
    "CHAIN_EXISTS",
    `Chain "${id}" already exists with ${difference}. A chain is one run: use a new id for a new one.`,
  );
}

/** What a new chain starts with. */
export interface Beginnings {
  memory?: Record<string, unknown>;
  budget?: Budget;
}

export function seed(execution: Execution, { memory, budget }: Beginnings): void {
  if (memory) execution.memory.seed(memory);
  if (budget) execution.facts.budgetGiven(budget);
}
