import type { Clock } from "../core/clock.js";
import { FlowError } from "../core/errors.js";
import { describeType } from "../core/plain.js";

/** Any AI SDK language model of spec V3 or V4. Typed by shape, as the two are not assignable. */
export interface LanguageModel {
  readonly specificationVersion: "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  // biome-ignore lint/suspicious/noExplicitAny: each version of the spec has its own call options
  doStream(options: any): PromiseLike<{ stream: ReadableStream<any> }>;
}

/** What a million tokens cost, in any one currency. */
export interface Price {
  input: number;
  output: number;
  /** For input read from the provider's cache. Default: `input`. */
  cachedInput?: number;
  /** For input written to the provider's cache. Default: `input`. */
  cacheWrite?: number;
}

/** What `model()` knows of a model beyond the AI SDK's spec. */
export interface Traits {
  readonly price?: Price;
  /** Waits until the model's limits allow a call. Resolves to what must be called after it. */
  readonly admit?: (signal: AbortSignal, clock: Clock) => Promise<() => void>;
  /** The provider with the protocol in use, such as `"openai.responses"`, where that can vary. */
  readonly protocol?: () => string;
  /** Text that must not appear in an error. */
  readonly secrets?: () => readonly (string | undefined)[];
}

/** Registered, so that copies of this package understand each other's models. */
export const TRAITS: unique symbol = Symbol.for("batonflow.model");

export function traitsOf(model: LanguageModel): Traits {
  return (model as { [TRAITS]?: Traits })[TRAITS] ?? {};
}

/** `"openai"` for a model whose provider calls itself `"openai.chat"`. */
export function providerOf({ provider }: LanguageModel): string {
  return String(provider).replace(/\..*/, "");
}

export function nameOf(model: LanguageModel): string {
  return `${providerOf(model)}/${model.modelId}`;
}

export function checkModel(what: string, model: LanguageModel): void {
  const version = typeof model?.doStream === "function" && model.specificationVersion;
  if (version === "v3" || version === "v4") return;
  const problem = version
    ? `follows AI SDK spec ${version}. Upgrade its provider package to one of spec v3 or v4`
    : `is ${describeType(model)}. Pass an AI SDK language model, or model("provider/name") from "batonflow/models"`;
  throw new FlowError("INVALID_FLOW", `${what} ${problem}.`);
}
