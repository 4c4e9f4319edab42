import type { JsonSchema } from "../../core/schema.js";

/** What a schema may hold that some providers cannot hold a reply to. */
export type Feature = "any" | "record" | "recursion";

/**
 * What a provider takes of JSON Schema. The rest is loosened and put into words. That is safe,
 * because every reply is checked against the full schema.
 */
export interface SchemaRules {
  /** The values of `format` that it takes. */
  readonly formats: RegExp;
  /** Keywords that it refuses or drops. */
  readonly unknownKeywords?: RegExp;
  /** Keywords that it refuses only in a schema that it is to enforce. */
  readonly unenforced?: RegExp;
  /** The highest limit on the length of a text or a list. */
  readonly longest?: number;
  /** Patterns to send for formats that it takes but does not enforce. */
  readonly patterns?: Readonly<Record<string, string>>;
  /** It takes `prefixItems` in the schema of a reply. */
  readonly takesTuples?: boolean;
  /** It takes no keyword beside `anyOf`. */
  readonly bareUnions?: boolean;
  /** An object with no named fields must be asked for as JSON text. */
  readonly recordsAsText?: boolean;
  /** What to send where any value will do. */
  readonly anyValue?: JsonSchema;
  /** With one of these in it, the schema of a reply goes into the instructions instead. */
  readonly cannotEnforce?: readonly Feature[];
  /** With one of these in it, a tool goes without `strict`. */
  readonly cannotBeStrict?: readonly Feature[];
}

const ofTypes = (...types: string[]): JsonSchema => ({ anyOf: types.map((type) => ({ type })) });

export const OPENAI_SCHEMAS: SchemaRules = {
  formats: /^(date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid)$/,
};

export const ANTHROPIC_SCHEMAS: SchemaRules = {
  formats: /^(date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid|uri)$/,
  unenforced: /^(m(in|ax)(imum|Length|Items|Properties)|exclusiveM\w+|multipleOf|uniqueItems)$/,
  cannotEnforce: ["any"],
  cannotBeStrict: ["any", "record", "recursion"],
};

/** Google's provider package reduces a schema to Gemini's subset of OpenAPI. */
export const GEMINI_SCHEMAS: SchemaRules = {
  formats: /^date-time$/,
  unknownKeywords: /^(pattern|default|maxLength|m(in|ax)(imum|Items)|exclusiveM\w+|multipleOf)$/,
  bareUnions: true,
  recordsAsText: true,
  anyValue: ofTypes("string", "number", "boolean"),
  cannotEnforce: ["any", "record", "recursion"],
};

/** llama.cpp and Ollama compile a schema to a grammar, and fail or crash on what it cannot hold. */
export const GRAMMAR_SCHEMAS: SchemaRules = {
  ...OPENAI_SCHEMAS,
  longest: 200,
  patterns: { email: "^[a-zA-Z0-9._+'-]{1,64}@([a-zA-Z0-9-]{1,63}[.]){1,5}[a-zA-Z]{2,24}$" },
  takesTuples: true,
  anyValue: {
    anyOf: [
      ...["string", "number", "boolean", "null", "object"].map((type) => ({ type })),
      { type: "array", items: ofTypes("string", "number", "boolean", "null", "object") },
    ],
  },
};
