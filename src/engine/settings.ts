import { type Clock, systemClock } from "../core/clock.js";
import { type ModelOptions, mergeModelOptions } from "../core/model-options.js";
import { checkCount, checkOptions } from "../core/options.js";
import { isPlainObject } from "../core/plain.js";
import type { Context } from "./step/context.js";

/** The call that a middleware surrounds. */
export interface MiddlewareCall {
  /** `"step"`, `"agent"`, `"model"` or `"tool"`. */
  readonly kind: string;
  readonly name: string;
  readonly path: string;
  readonly input: unknown;
  readonly ctx: Context;
}

/**
 * Surrounds each attempt of a step, model call or tool call; what it returns is recorded. `next`
 * takes a replacement input, and never returns when the call pauses.
 */
export type Middleware = (
  call: MiddlewareCall,
  next: (input?: unknown) => Promise<unknown>,
) => unknown;

export interface Limits {
  /** Characters in the stored form of one input, output, answer or memory write. */
  valueSize: number;
  /** Characters in the stored form of one custom event or streamed piece. */
  eventSize: number;
  /** Levels of nesting, counting flows that steps run. */
  depth: number;
}

/** What a process brings to a chain. None of it is stored. */
export interface Settings {
  /** The caller's clients and secrets, as `ctx.context`. */
  context?: unknown;
  /** Reaches every agent, and overrides the agent's own. */
  modelOptions?: ModelOptions;
  /** The first is outermost. */
  middleware?: readonly Middleware[];
  limits?: Partial<Limits>;
  clock?: Clock;
  /** Hears of faults that no caller is waiting for, such as a listener that throws. */
  onError?: (error: unknown) => void;
}

export const SETTING_NAMES = [
  "context",
  "modelOptions",
  "middleware",
  "limits",
  "clock",
  "onError",
] as const;

const DEFAULT_LIMITS: Limits = { valueSize: 32 * 2 ** 20, eventSize: 2 ** 20, depth: 2000 };

export function limitsOf({ limits }: Settings): Limits {
  if (!limits) return DEFAULT_LIMITS;
  checkOptions("limits", limits, Object.keys(DEFAULT_LIMITS), "INVALID_ARGUMENT");
  const pick = (name: keyof Limits): number =>
    checkCount(`limits.${name}`, limits[name] ?? DEFAULT_LIMITS[name], 1, "INVALID_ARGUMENT");
  return { valueSize: pick("valueSize"), eventSize: pick("eventSize"), depth: pick("depth") };
}

export function clockOf(settings: Settings): Clock {
  return settings.clock ?? systemClock;
}

export function report(settings: Settings, error: unknown): void {
  try {
    if (settings.onError) return void settings.onError(error);
  } catch {
    // A reporter that throws falls back to the console.
  }
  console.error("batonflow:", error);
}

/** A chain's settings on top of its runtime's. */
export function mergeSettings(base: Settings, over: Settings): Settings {
  const both = isPlainObject(base.context) && isPlainObject(over.context);
  return {
    context: both
      ? { ...(base.context as object), ...(over.context as object) }
      : (over.context ?? base.context),
    modelOptions: mergeModelOptions(base.modelOptions, over.modelOptions),
    middleware: [...(base.middleware ?? []), ...(over.middleware ?? [])],
    limits: over.limits ? { ...base.limits, ...over.limits } : base.limits,
    clock: over.clock ?? base.clock,
    onError: over.onError ?? base.onError,
  };
}
