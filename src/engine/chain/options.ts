import type { Budget } from "../../core/usage.js";
import type { Settings } from "../settings.js";
import type { InputListener, Listener } from "./listeners.js";

export interface RunOptions extends Settings {
  /** Aborting it cancels the chain. */
  signal?: AbortSignal;
  /** The first entries of the chain's memory. */
  memory?: Record<string, unknown>;
  budget?: Budget;
  onEvent?: Listener;
  onInput?: InputListener;
}

export interface ChainOptions extends RunOptions {
  /** Random by default. */
  id?: string;
  /** Text of your own to store with the chain, shown in listings. */
  labels?: Record<string, string>;
}

export interface WaitOption {
  /** With `false`, resolve as soon as it is stored, and leave the running to a worker. */
  wait?: boolean;
}

export interface ResumeOptions extends WaitOption {
  /** The id of the request to answer. Needed when the answer fits several. */
  request?: string;
  /** Who answered, for the journal. */
  by?: string;
}

export interface RetryChainOptions extends WaitOption {
  /** The step to record `output` for, in place of running it. */
  path?: string;
  output?: unknown;
  /** Replaces the chain's budget. */
  budget?: Budget;
}
