/** Settings passed to a model. An absent or `undefined` one is left to the provider. */
export interface ModelOptions {
  temperature?: number;
  maxOutputTokens?: number;
  topP?: number;
  topK?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  stopSequences?: string[];
  seed?: number;
  headers?: Record<string, string>;
  /** Provider-specific settings, by provider name. */
  providerOptions?: Record<string, Record<string, unknown>>;
}

/** `over` wins wherever it has a value; `0` is a value. */
export function mergeModelOptions(base: ModelOptions = {}, over: ModelOptions = {}): ModelOptions {
  const given = Object.entries(over).filter(([, value]) => value !== undefined);
  return { ...base, ...Object.fromEntries(given) };
}
