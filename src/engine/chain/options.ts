import { FlowError } from "../../core/errors.js";
import { checkOptions, checkSlips } from "../../core/options.js";
import type { Budget } from "../../core/usage.js";
import { SETTING_NAMES, type Settings } from "../settings.js";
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

export const CHAIN_OPTION_NAMES = [
  ...SETTING_NAMES,
  ...(["signal", "memory", "budget", "onEvent", "onInput", "id", "labels"] as const),
];

const NOT_FOR_CHAINS = {
  store: "Pass it to new Runtime, and start the chain with runtime.chain.",
  timeout: "Give it to a step, or pass signal: AbortSignal.timeout(ms).",
  retry: "Give it to a step.",
  maxTokens: "Use budget: { tokens }, or modelOptions.",
};

export function checkChainOptions(owner: string, options: ChainOptions): void {
  checkSlips(owner, options, CHAIN_OPTION_NAMES, NOT_FOR_CHAINS);
  checkBudget(options.budget);
}

export function checkBudget(budget: Budget | undefined): void {
  if (!budget) return;
  checkOptions("budget", budget, ["tokens", "cost"], "INVALID_ARGUMENT");
  for (const [measure, amount] of Object.entries(budget)) {
    if (amount === undefined || (amount !== null && Number(amount) >= 0)) continue;
    const message = `budget.${measure} must be a number of 0 or more, not ${amount}.`;
    throw new FlowError("INVALID_ARGUMENT", message);
  }
}

/** Checks the options of one of a chain's methods. `own` are those that the chain was made with. */
export function checkCallOptions(
  method: string,
  options: object,
  known: readonly string[],
  own: ChainOptions,
): void {
  const given = Object(options) as ChainOptions;
  const mistakes: Record<string, string> = {};
  if (known.includes("by")) mistakes.answeredBy = 'Use "by".';
  if (known.includes("output")) mistakes.result = 'Use "output".';
  // An object of the user's may forward the options that it was run with, which include `ctx`.
  for (const name of "ctx" in given ? [] : CHAIN_OPTION_NAMES) {
    if (given[name] === own[name]) continue;
    mistakes[name] = "Pass it where the chain is made or opened.";
  }
  if (mistakes.id && known.includes("request")) mistakes.id = 'Use "request".';
  checkSlips(method, options, [...known, "wait"], mistakes);
}
