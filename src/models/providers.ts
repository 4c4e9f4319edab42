import type { LanguageModel } from "../agent/language-model.js";
import { fetchWithIndexedCalls as fetch } from "./indexed-calls.js";

interface Connection {
  apiKey: string | undefined;
  baseURL: string | undefined;
}

export interface Provider {
  /** Environment variables, of which the first that is set counts. */
  readonly keys: readonly string[];
  readonly addresses: readonly string[];
  /** What it cannot do without. */
  readonly needs?: keyof Connection;
  /** Added to an address that names no version, since the vendor's own clients take it that way. */
  readonly version?: string;
  /** Imports the provider's package, which takes too long to do for those that are not used. */
  load(id: string, connection: Connection): Promise<LanguageModel>;
}

async function compatible(
  name: string,
  id: string,
  { apiKey, baseURL }: Connection,
): Promise<LanguageModel> {
  const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
  const features = { includeUsage: true, supportsStructuredOutputs: true };
  return createOpenAICompatible({ name, apiKey, baseURL: baseURL as string, ...features })(id);
}

export const PROVIDERS = new Map<string, Provider>(
  Object.entries<Provider>({
    openai: {
      keys: ["OPENAI_API_KEY"],
      addresses: ["OPENAI_BASE_URL"],
      needs: "apiKey",
      // Chat Completions, which the proxies and gateways behind OPENAI_BASE_URL all speak.
      load: async (id, connection) =>
        (await import("@ai-sdk/openai")).createOpenAI({ ...connection, fetch }).chat(id),
    },
    anthropic: {
      keys: ["ANTHROPIC_API_KEY"],
      addresses: ["ANTHROPIC_BASE_URL"],
      needs: "apiKey",
      version: "v1",
      load: async (id, connection) =>
        (await import("@ai-sdk/anthropic")).createAnthropic(connection)(id),
    },
    google: {
      keys: ["GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"],
      addresses: ["GOOGLE_BASE_URL", "GOOGLE_GENERATIVE_AI_BASE_URL", "GEMINI_BASE_URL"],
      needs: "apiKey",
      version: "v1beta",
      load: async (id, connection) =>
        (await import("@ai-sdk/google")).createGoogleGenerativeAI(connection)(id),
    },
    ollama: {
      keys: ["OLLAMA_API_KEY"],
      addresses: ["OLLAMA_BASE_URL"],
      version: "v1",
      load: (id, { apiKey, baseURL = "http://127.0.0.1:11434/v1" }) =>
        compatible("ollama", id, { apiKey, baseURL }),
    },
    compatible: {
      keys: ["COMPATIBLE_API_KEY"],
      addresses: ["COMPATIBLE_BASE_URL"],
      needs: "baseURL",
      load: (id, connection) => compatible("compatible", id, connection),
    },
  }),
);
