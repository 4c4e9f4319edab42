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

function overlay<T>(base: Record<string, T> = {}, over: Record<string, T> = {}): Record<string, T> {
  const given = Object.entries(over ?? {}).filter(([, value]) => value !== undefined);
  return { ...base, ...Object.fromEntries(given) };
}

/** `over` wins wherever it has a value, header by header and setting by setting; `0` is a value. */
export function mergeModelOptions(base: ModelOptions = {}, over: ModelOptions = {}): ModelOptions {
  const merged: ModelOptions = overlay<unknown>({ ...base }, { ...over });
  if (base.headers && over.headers) {
    const given = overlay({}, over.headers);
    const replaced = Object.keys(given).map((name) => name.toLowerCase());
    const kept = Object.entries(base.headers).filter(
      ([name]) => !replaced.includes(name.toLowerCase()),
    );
    merged.headers = { ...Object.fromEntries(kept), ...given };
  }
  if (base.providerOptions && over.providerOptions) {
    merged.providerOptions = { ...base.providerOptions };
    for (const [provider, settings] of Object.entries(over.providerOptions)) {
      merged.providerOptions[provider] = overlay(base.providerOptions[provider], settings);
    }
  }
  return merged;
}
