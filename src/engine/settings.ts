import { type Clock, systemClock } from "../core/clock.js";
import { FlowError } from "../core/errors.js";
import type { ModelOptions } from "../core/model-options.js";
import { checkCount, checkOptions } from "../core/options.js";

export interface Limits {
  /** Characters in the stored form of one input, output, answer or memory write. */
  valueSize: number;
  /** Characters in the stored form of one custom event or streamed piece. */
  eventSize: number;
  /** Levels of nesting, counting flows that steps run. */
  depth: number;
}

/** What a process brings to a chain. None of it is stored. */
export interface EngineSettings {
  /** The caller's clients and secrets, as `ctx.context`. */
  context?: unknown;
  /** Reaches every agent, and overrides the agent's own. */
  modelOptions?: ModelOptions;
  limits?: Partial<Limits>;
  clock?: Clock;
  /** Hears of faults that no caller is waiting for, such as a listener that throws. */
  onError?: (error: unknown) => void;
}

const DEFAULT_LIMITS: Limits = { valueSize: 32 * 2 ** 20, eventSize: 2 ** 20, depth: 2000 };

export function limitsOf({ limits }: EngineSettings): Limits {
  if (!limits) return DEFAULT_LIMITS;
  checkOptions("limits", limits, Object.keys(DEFAULT_LIMITS), "INVALID_ARGUMENT");
  const pick = (name: keyof Limits): number =>
    checkCount(`limits.${name}`, limits[name] ?? DEFAULT_LIMITS[name], 1, "INVALID_ARGUMENT");
  return { valueSize: pick("valueSize"), eventSize: pick("eventSize"), depth: pick("depth") };
}

export function clockOf(settings: EngineSettings): Clock {
  return settings.clock ?? systemClock;
}

export function report(settings: EngineSettings, error: unknown): void {
  try {
    if (settings.onError) return void settings.onError(error);
  } catch {
    // A reporter that throws falls back to the console.
  }
  console.error("batonflow:", error);
}

/** Calls code of the user's that nothing waits for. If it throws or rejects, that is only reported. */
export function callSafely(settings: EngineSettings, call: () => unknown): void {
  try {
    const result = call();
    if (result instanceof Promise) result.catch((error) => report(settings, error));
  } catch (error) {
    report(settings, error);
  }
}

export function tooDeep({ limits }: { readonly limits: Limits }, path: string): FlowError {
  const message =
    `The flow is nested more than ${limits.depth} levels deep. ` +
    "Look for endless recursion, or raise limits.depth.";
  return new FlowError("LIMIT_EXCEEDED", message, { path });
}
