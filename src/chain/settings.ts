import { mergeModelOptions } from "../core/model-options.js";
import { isPlainObject } from "../core/plain.js";
import type { EngineSettings } from "../engine/index.js";
import type { Middleware } from "./types.js";

/** What a process brings to a chain. None of it is stored. */
export interface Settings extends EngineSettings {
  /** The first is outermost. */
  middleware?: readonly Middleware[];
}

export const SETTING_NAMES = [
  "context",
  "modelOptions",
  "middleware",
  "limits",
  "clock",
  "onError",
] as const;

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
