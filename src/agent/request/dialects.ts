import type { PartOf } from "../../core/message.js";
import type { ModelOptions } from "../../core/model-options.js";
import { type LanguageModel, traitsOf } from "../language-model.js";
import {
  ANTHROPIC_SCHEMAS,
  GEMINI_SCHEMAS,
  GRAMMAR_SCHEMAS,
  OPENAI_SCHEMAS,
  type SchemaRules,
} from "./schema-rules.js";

type ProviderOptions = NonNullable<ModelOptions["providerOptions"]>;

/** What one kind of model server takes. A new quirk is a field here and a line in `DIALECTS`. */
export interface Dialect {
  /** Absent when schemas go as they are. */
  readonly schemas?: SchemaRules;
  /** It cannot have tools and a response format in one request. */
  readonly formatExcludesTools?: boolean;
  /** It constrains a reply by the format, but never shows the model that schema. */
  readonly hidesFormat?: boolean;
  /** It can be asked for JSON without a schema. */
  readonly hasJsonMode?: boolean;
  /** It has OpenAI's strict mode for a format, which is on unless it is turned off. */
  readonly hasStrictMode?: boolean;
  /** It treats a tool as strict unless told otherwise, and so makes every field required. */
  readonly strictByDefault?: boolean;
  /** It may not act on `toolChoice`, so that is carried out by what is offered and said. */
  readonly ignoresToolChoice?: boolean;
  /** Whether a tool can go by this name. One that cannot gets a `_` in front. Default: yes. */
  readonly takesName?: (name: string) => boolean;
  /** The ids of tool calls that it takes. */
  readonly callIds: RegExp;
  /** The first turn must be the user's, and the model's turns may not follow one another. */
  readonly alternates?: boolean;
  /** The model's turn must come between a tool's result and the user's next words. */
  readonly answersResults?: boolean;
  /** The media types that it takes as data, and by their address. */
  readonly files: RegExp;
  readonly addresses: RegExp;
  /** It takes files in the model's own turns. */
  readonly takesOwnFiles?: boolean;
  /** Whether this piece of earlier reasoning goes back to it. */
  readonly takesReasoning: (part: PartOf<"reasoning">, options: ProviderOptions) => boolean;
  /** The field of a message in which it reads reasoning, if not the provider package's own. */
  readonly reasoningField?: string;
  /** Whether a call that it ran itself, or that call's result, goes back to it. Default: yes. */
  readonly takesOwnCall?: (part: PartOf<"tool-call" | "tool-result">) => boolean;
  /** It parses tool arguments before passing them on, which rounds long numbers. */
  readonly roundsNumbers?: boolean;
  /** Its stream is that of Chat Completions. */
  readonly speaksChat?: boolean;
  /** Settings that it needs, added to the user's. */
  readonly options?: (given: ProviderOptions) => ProviderOptions;
}

const ANYTHING = /(?:)/;
const NOTHING = /(?!)/;
const IMAGES = "image/(png|jpeg|gif|webp)";
const types = (...patterns: string[]): RegExp => new RegExp(`^(${patterns.join("|")})$`);

/** Provider packages look names up in plain objects, and lose a call that is named like `constructor`. */
const isNotInherited = (name: string): boolean => !(name in Object.prototype);

const PLAIN: Dialect = {
  callIds: ANYTHING,
  files: ANYTHING,
  addresses: ANYTHING,
  takesOwnFiles: true,
  takesReasoning: () => true,
};

/** For a provider that is not in the table: only what is safe everywhere. */
const UNKNOWN: Dialect = { ...PLAIN, formatExcludesTools: true, callIds: /^[\w-]{1,40}$/ };

const OPENAI_CHAT: Dialect = {
  schemas: OPENAI_SCHEMAS,
  hasStrictMode: true,
  callIds: /^.{1,40}$/,
  files: types(IMAGES, "application/pdf", "audio/(wav|mp3|mpeg)"),
  addresses: types(IMAGES, "image/\\*"),
  takesReasoning: () => false,
  speaksChat: true,
};

const OPENAI_RESPONSES: Dialect = {
  schemas: OPENAI_SCHEMAS,
  hasStrictMode: true,
  strictByDefault: true,
  takesName: isNotInherited,
  callIds: /^[\w-]{1,64}$/,
  files: types(IMAGES, "application/pdf"),
  addresses: types(IMAGES, "image/\\*", "application/pdf"),
  takesReasoning: ({ providerMetadata }) =>
    Boolean(providerMetadata?.openai ?? providerMetadata?.azure),
};

const ANTHROPIC: Dialect = {
  schemas: ANTHROPIC_SCHEMAS,
  // The provider package asks for some outputs as a call of its own tool "json".
  takesName: (name) => isNotInherited(name) && name !== "json",
  callIds: /^[\w-]+$/,
  alternates: true,
  files: types(IMAGES, "application/pdf", "text/plain"),
  addresses: types(IMAGES, "image/\\*", "application/pdf"),
  takesReasoning: ({ providerMetadata }) => providerMetadata?.anthropic !== undefined,
};

function thinkingOf({ anthropic }: ProviderOptions): { type?: string; blockBinding?: unknown } {
  return anthropic?.thinking ?? {};
}

/** Anthropic's lowest setting, which "disabled" also means on these models, has no `blockBinding`. */
const thinksLeast = (options: ProviderOptions): boolean =>
  /^(between_tools|disabled)$/.test(thinkingOf(options).type ?? "");

/** These refuse earlier thinking once anything before it has changed, unless told to drop it. */
const ANTHROPIC_BOUND: Dialect = {
  ...ANTHROPIC,
  ignoresToolChoice: true,
  takesReasoning: (part, options) =>
    !thinksLeast(options) && ANTHROPIC.takesReasoning(part, options),
  options(given) {
    if (thinksLeast(given)) return given;
    const own = thinkingOf(given);
    const thinking = {
      blockBinding: { prefixMismatchBehavior: "drop_block" },
      // They have no budget for thinking, and the provider package would discard the binding with it.
      ...(own.type === "enabled" ? { type: "adaptive" } : own),
    };
    return { ...given, anthropic: { ...given.anthropic, thinking } };
  },
};

const googleDataOf = ({
  providerMetadata,
}: PartOf<"reasoning" | "tool-call" | "tool-result">): Record<string, unknown> =>
  providerMetadata?.google ?? providerMetadata?.vertex ?? {};

const GEMINI: Dialect = {
  schemas: GEMINI_SCHEMAS,
  hasJsonMode: true,
  takesName: (name) => /^[a-z_]/i.test(name),
  callIds: /^[\w-]{1,64}$/,
  alternates: true,
  files: types("image/(png|jpeg|webp|heic|heif)", "application/pdf", "(audio|video)/.+"),
  addresses: ANYTHING,
  takesOwnFiles: true,
  takesReasoning: (part) => "thoughtSignature" in googleDataOf(part),
  // The provider package would send code that Gemini ran as a function call that has no result.
  takesOwnCall: (part) => "serverToolCallId" in googleDataOf(part),
  roundsNumbers: true,
};

/** What llama.cpp and Ollama need, whichever protocol they are reached by. */
const LOCAL = {
  schemas: GRAMMAR_SCHEMAS,
  formatExcludesTools: true,
  hidesFormat: true,
  ignoresToolChoice: true,
} satisfies Partial<Dialect>;

const COMPATIBLE: Dialect = {
  ...OPENAI_CHAT,
  ...LOCAL,
  files: types("image/(?!svg).+", "application/pdf", "audio/(wav|mp3|mpeg)"),
  addresses: types("image/.+"),
  // Reasoning with data on it is another provider's.
  takesReasoning: ({ providerMetadata }) => providerMetadata === undefined,
};

const OLLAMA: Dialect = {
  ...COMPATIBLE,
  files: types("image/(png|jpeg|webp)", "audio/wav"),
  addresses: NOTHING,
  reasoningField: "reasoning",
  roundsNumbers: true,
};

const MISTRAL: Dialect = {
  ...COMPATIBLE,
  callIds: /^[a-zA-Z0-9]{9}$/,
  answersResults: true,
  takesReasoning: () => false,
};

const GPT = /^(ft:)?(gpt-(?!oss)|chatgpt|codex|o\d)/;
const BOUND_CLAUDE = /claude-((sonnet|opus)-5-[5-9]|fable-5-[1-9]|\w+-[6-9])(?!\d)/;

/** The first row counts whose patterns fit the model's provider, with its protocol, and its id. */
const DIALECTS: readonly (readonly [provider: RegExp, id: RegExp, dialect: Dialect])[] = [
  [/^scripted$/, ANYTHING, PLAIN],
  [/^azure\.responses$/, ANYTHING, OPENAI_RESPONSES],
  [/^openai\.responses$/, GPT, OPENAI_RESPONSES],
  [/^openai\.responses$/, ANYTHING, { ...OPENAI_RESPONSES, ...LOCAL }],
  [/^azure\.chat$/, ANYTHING, OPENAI_CHAT],
  [/^openai\.chat$/, GPT, OPENAI_CHAT],
  [/^openai\.chat$/, ANYTHING, { ...OPENAI_CHAT, ...LOCAL }],
  [/anthropic(\.messages)?$/, BOUND_CLAUDE, ANTHROPIC_BOUND],
  [/anthropic(\.messages)?$/, /claude/, ANTHROPIC],
  [/anthropic(\.messages)?$/, ANYTHING, { ...ANTHROPIC, ...LOCAL }],
  [/^google\b/, /gemini-[3-9]/, GEMINI],
  [/^google\b/, ANYTHING, { ...GEMINI, formatExcludesTools: true }],
  [/^ollama(\.chat)?$/, ANYTHING, OLLAMA],
  [/^compatible$|\.chat$/, /(mi[sx]|mini|magi|code|dev|pix)s?tral/i, MISTRAL],
  [/^compatible$|\.chat$/, ANYTHING, COMPATIBLE],
];

export function dialectOf(model: LanguageModel): Dialect {
  const protocol = traitsOf(model).protocol?.() ?? model.provider;
  const row = DIALECTS.find(([provider, id]) => provider.test(protocol) && id.test(model.modelId));
  return row?.[2] ?? UNKNOWN;
}

/** Whether a request with tools may go to one of `models` without its response format. */
export function withholdsFormat(models: readonly LanguageModel[]): boolean {
  return models.some((model) => dialectOf(model).formatExcludesTools);
}
