import {
  checkModel,
  type LanguageModel,
  nameOf,
  type Price,
  TRAITS,
  type Traits,
  traitsOf,
} from "../agent/index.js";
import { FlowError } from "../core/errors.js";
import { checkCount, checkOptions } from "../core/options.js";
import { Limiter } from "./limiter.js";
import { type ConnectionOptions, namedModel } from "./named-model.js";

export type { Price };

/** What Batonflow adds to a model. The limits count the calls of all chains in the process. */
export interface ModelSettings {
  /** Gives usage a `cost`, which a cost budget needs. */
  price?: Price;
  /** The most calls in flight at once. */
  concurrency?: number;
  /** The most calls started in any sixty seconds. Retries count. */
  callsPerMinute?: number;
}

const SETTING_NAMES = ["price", "concurrency", "callsPerMinute"];

const limitersByName = new Map<string, Limiter>();
const limitersByModel = new WeakMap<LanguageModel, Map<string, Limiter>>();

/** Two mentions of one model with the same limits share them, as they share the provider's quota. */
function limiterFor(
  source: string | LanguageModel,
  settings: ModelSettings & ConnectionOptions,
): Limiter | undefined {
  const { concurrency = Infinity, callsPerMinute = Infinity, baseURL } = settings;
  checkCount("A model's concurrency", concurrency, 1, "MODEL_CONFIG");
  checkCount("A model's callsPerMinute", callsPerMinute, 1, "MODEL_CONFIG");
  if (concurrency === Infinity && callsPerMinute === Infinity) return undefined;
  const isName = typeof source === "string";
  const limiters = isName
    ? limitersByName
    : (limitersByModel.get(source) ?? new Map<string, Limiter>());
  if (!isName) limitersByModel.set(source, limiters);
  const key = [isName && source, baseURL, concurrency, callsPerMinute].join(" ");
  if (!limiters.has(key)) limiters.set(key, new Limiter(concurrency, callsPerMinute));
  return limiters.get(key);
}

function checkPrice(owner: string, price: Price): void {
  checkOptions(
    `The price of ${owner}`,
    price,
    ["input", "output", "cachedInput", "cacheWrite"],
    "MODEL_CONFIG",
  );
  const { input, output, cachedInput = 0, cacheWrite = 0 } = price;
  if ([input, output, cachedInput, cacheWrite].every((n) => Number.isFinite(n) && n >= 0)) return;
  const message = `The price of ${owner} needs input and output as numbers of 0 or more, per million tokens.`;
  throw new FlowError("MODEL_CONFIG", message);
}

/**
 * The model named `"provider/name"`, where the provider is `openai`, `anthropic`, `google`, `ollama`
 * or `compatible`. Its key and address come from the environment when it is called.
 */
export function model(name: string, settings?: ModelSettings & ConnectionOptions): LanguageModel;
/** Any AI SDK language model, with a price or limits. */
export function model(languageModel: LanguageModel, settings: ModelSettings): LanguageModel;
export function model(
  source: string | LanguageModel,
  settings: ModelSettings & ConnectionOptions = {},
): LanguageModel {
  const isName = typeof source === "string";
  checkOptions(
    "model",
    settings,
    isName ? [...SETTING_NAMES, "apiKey", "baseURL", "api"] : SETTING_NAMES,
    "MODEL_CONFIG",
  );
  if (!isName) checkModel("The first argument of model", source);
  const inner = isName ? namedModel(source, settings) : source;
  if (settings.price !== undefined) checkPrice(`model "${nameOf(inner)}"`, settings.price);
  const limiter = limiterFor(source, settings);
  const known = traitsOf(inner);
  const traits: Traits = {
    secrets: known.secrets,
    protocol: known.protocol,
    price: settings.price ?? known.price,
    admit: limiter ? (signal, clock) => limiter.admit(signal, clock) : known.admit,
  };
  const { specificationVersion, provider, modelId } = inner;
  const doStream: LanguageModel["doStream"] = (call) => inner.doStream(call);
  return Object.assign({ specificationVersion, provider, modelId, doStream }, { [TRAITS]: traits });
}
