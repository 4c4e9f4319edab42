import { brand } from "./brand.js";
import { randomId } from "./ids.js";

export type Role = "system" | "user" | "assistant" | "tool";

/** What a provider attached to a part and needs back with it, such as a thinking signature. */
type ProviderData = { readonly providerMetadata?: Record<string, Record<string, unknown>> };

/** On a call that a provider ran itself, such as a web search, and on its result: that provider. */
type ProviderRun = { readonly runBy?: string };

export type Part = ProviderData &
  (
    | { readonly type: "text"; readonly text: string }
    | { readonly type: "reasoning"; readonly text: string }
    | {
        readonly type: "file";
        readonly mediaType: string;
        /** Bytes, base64 text or a URL. */
        readonly data: Uint8Array | string | URL;
        readonly filename?: string;
      }
    | {
        /** A page or document that the reply draws on. */
        readonly type: "source";
        readonly url?: string;
        readonly title?: string;
      }
    | (ProviderRun & {
        readonly type: "tool-call";
        readonly callId: string;
        readonly name: string;
        readonly arguments: unknown;
      })
    | (ProviderRun & {
        readonly type: "tool-result";
        readonly callId: string;
        readonly name: string;
        readonly result: unknown;
        readonly isError?: boolean;
      })
  );

export type PartOf<T extends Part["type"]> = Extract<Part, { type: T }>;

/** Why a model's reply ended: `"length"` is the token limit. */
export type FinishReason = "stop" | "tool-calls" | "length" | "refusal";

interface MessageDetails {
  id?: string;
  path?: string;
  replaces?: string;
  finishReason?: FinishReason;
}

/** One immutable turn of a conversation, or one streamed piece of it. */
export class Message {
  /** Shared by the pieces of one reply and the whole of it. */
  readonly id: string;
  readonly role: Role;
  readonly parts: readonly Part[];
  /** The text parts, joined. Never includes reasoning. */
  readonly text: string;
  /** The step that wrote it. */
  readonly path: string | undefined;
  /** The id of a failed attempt's reply, whose pieces a reader should discard. */
  readonly replaces: string | undefined;
  readonly finishReason: FinishReason | undefined;

  constructor(role: Role, content: string | readonly Part[], details: MessageDetails = {}) {
    this.id = details.id ?? randomId();
    this.role = role;
    this.parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
    this.text = typeof content === "string" ? content : textOf(content);
    this.path = details.path;
    this.replaces = details.replaces;
    this.finishReason = details.finishReason;
  }

  toString(): string {
    return this.text;
  }
}
brand(Message, "Message");

function textOf(parts: readonly Part[]): string {
  let text = "";
  for (const part of parts) if (part.type === "text") text += part.text;
  return text;
}
