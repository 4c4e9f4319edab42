import { randomId } from "../core/ids.js";
import type { FinishReason, Part } from "../core/message.js";
import type { Usage } from "../core/usage.js";
import { ChatChunks } from "./chat-chunks.js";
import type { Price } from "./language-model.js";
import { ModelError } from "./model-error.js";
import { type Piece, ThinkSplitter } from "./think-splitter.js";

type Metadata = NonNullable<Part["providerMetadata"]>;
type Block = Piece & { providerMetadata?: Metadata };
type Bytes = Uint8Array | string;

interface ReportedUsage {
  inputTokens?: { total?: number; cacheRead?: number; cacheWrite?: number };
  outputTokens?: { total?: number };
}

/** The parts of an AI SDK stream that make up a reply. Specs V3 and V4 differ only in files. */
export type StreamPart = { providerMetadata?: Metadata } & (
  | { type: `${Piece["type"]}-${"start" | "delta" | "end"}`; id: string; delta?: string }
  | {
      type: "tool-call";
      toolCallId: string;
      toolName: string;
      input: string;
      providerExecuted?: true;
    }
  | { type: "file"; mediaType: string; data: Bytes | { data: Bytes; url?: URL } }
  | { type: "finish"; finishReason?: { unified: string; raw?: string }; usage?: ReportedUsage }
  | { type: "error"; error: unknown }
  | { type: "raw"; rawValue: unknown }
);
type StreamedCall = Omit<Extract<StreamPart, { type: "tool-call" }>, "type">;

/** Reasons with which a server admits that it gave up. */
const GAVE_UP = /^(interrupted|abort(ed)?|error|insufficient_system_resource)$/i;

/** Text that is not JSON stays as it is, to be refused as that call's result. */
function parseArguments(input: string | undefined): unknown {
  try {
    return JSON.parse(input?.trim() || "{}") ?? {};
  } catch {
    return input;
  }
}

/** A model's reply while its stream is being read. */
export class ReplyDraft {
  private parts: Part[] = [];
  private readonly open = new Map<string, Block>();
  private readonly splitter = new ThinkSplitter();
  private readonly callIds = new Set<string>();
  private readonly chunks = new ChatChunks();
  private isReasoningRead = false;
  private finish: Extract<StreamPart, { type: "finish" }> | undefined;

  /** Returns the pieces that are ready for a reader. Throws what the stream reports as an error. */
  take(part: StreamPart): Piece[] {
    return [...this.unreadReasoning(part), ...this.read(part)];
  }

  /** A chunk comes before the parts made of it, so what follows shows whether its reasoning was read. */
  private unreadReasoning(next: StreamPart): Piece[] {
    if (next.type === "reasoning-delta") this.isReasoningRead = true;
    const isPast = next.type === "text-delta" ? next.delta : ["raw", "finish"].includes(next.type);
    const text = isPast ? this.chunks.takeReasoning() : "";
    if (text === "" || this.isReasoningRead) return [];
    return this.write("reasoning", { type: "reasoning-delta", id: "" }, [
      { type: "reasoning", text },
    ]);
  }

  private read(part: StreamPart): Piece[] {
    switch (part.type) {
      case "raw":
        this.chunks.take(part.rawValue);
        return [];
      case "text-start":
      case "text-delta":
      case "text-end":
        return this.write("text", part, this.splitter.push(part.delta ?? ""));
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end":
        return this.write("reasoning", part, [{ type: "reasoning", text: part.delta ?? "" }]);
      case "tool-call":
        if (!part.providerExecuted) this.addCall(part);
        return [];
      case "file": {
        const { mediaType, data } = part;
        const isBare = typeof data === "string" || data instanceof Uint8Array;
        this.parts.push({ type: "file", mediaType, data: isBare ? data : (data.url ?? data.data) });
        return [];
      }
      case "finish":
        this.finish = part;
        this.untangleCalls();
        return this.write("text", { type: "text-end", id: "" }, this.splitter.flush());
      case "error":
        throw ModelError.from(part.error, true);
      default:
        return [];
    }
  }

  /** Whether the model has done work to pay for, even if its reply then broke off. */
  get isBegun(): boolean {
    return this.parts.length > 0 || Boolean(this.finish?.usage?.inputTokens?.total);
  }

  usage(price: Price | undefined): Usage {
    const { inputTokens: input, outputTokens: output } = this.finish?.usage ?? {};
    const inputTokens = input?.total ?? undefined;
    const outputTokens = output?.total ?? undefined;
    const usage = { calls: 1, inputTokens, outputTokens, totalTokens: undefined, cost: undefined };
    if (inputTokens === undefined || outputTokens === undefined) return usage;
    const read = input?.cacheRead ?? 0;
    const written = input?.cacheWrite ?? 0;
    const perMillion =
      price &&
      (inputTokens - read - written) * price.input +
        read * (price.cachedInput ?? price.input) +
        written * (price.cacheWrite ?? price.input) +
        outputTokens * price.output;
    const cost = perMillion === undefined ? undefined : perMillion / 1e6;
    return { ...usage, totalTokens: inputTokens + outputTokens, cost };
  }

  /** Throws unless the stream reached a proper end, since providers seldom do. */
  complete(): { parts: Part[]; finishReason: FinishReason } {
    const { unified = "other", raw } = this.finish?.finishReason ?? {};
    if (unified === "error" || (unified === "other" && !raw) || GAVE_UP.test(raw ?? unified)) {
      const why = raw ? ` (${raw})` : "";
      throw new ModelError(`the reply broke off before its end${why}`, { transient: true });
    }
    const parts = this.parts.filter(
      (part) => !("text" in part) || part.text || part.providerMetadata,
    );
    if (unified === "length" || unified === "content-filter") {
      // The arguments of a call in such a reply may be incomplete, yet valid.
      const safe = parts.filter(({ type }) => type !== "tool-call");
      return { parts: safe, finishReason: unified === "length" ? "length" : "refusal" };
    }
    return { parts, finishReason: this.callIds.size > 0 ? "tool-calls" : "stop" };
  }

  private write(
    type: Piece["type"],
    part: { type: string; id: string; providerMetadata?: Metadata },
    pieces: Piece[],
  ): Piece[] {
    // Providers use an id again for a later block.
    if (part.type.endsWith("-start")) this.open.delete(`${type} ${part.id}`);
    for (const piece of pieces) this.block(piece.type, part.id).text += piece.text;
    if (part.providerMetadata) {
      const block = this.block(type, part.id);
      for (const [provider, fields] of Object.entries(part.providerMetadata)) {
        const merged = { ...block.providerMetadata?.[provider], ...fields };
        block.providerMetadata = { ...block.providerMetadata, [provider]: merged };
      }
    }
    return pieces.filter(({ text }) => text !== "");
  }

  private block(type: Piece["type"], id: string): Block {
    let block = this.open.get(`${type} ${id}`);
    if (!block) {
      block = { type, text: "" };
      this.open.set(`${type} ${id}`, block);
      this.parts.push(block);
    }
    return block;
  }

  private untangleCalls(): void {
    const { untangled } = this.chunks;
    if (!untangled) return;
    const given = this.parts.filter((part) => part.type === "tool-call");
    this.parts = this.parts.filter(({ type }) => type !== "tool-call");
    this.callIds.clear();
    for (const call of untangled) {
      const { providerMetadata } = given.find(({ callId }) => callId === call.toolCallId) ?? {};
      this.addCall({ ...call, providerMetadata });
    }
  }

  private addCall(part: StreamedCall): void {
    const { toolCallId: id, toolName: name, input, providerMetadata } = part;
    const callId = id && !this.callIds.has(id) ? id : `call_${randomId()}`;
    this.callIds.add(callId);
    const call = { type: "tool-call", callId, name, arguments: parseArguments(input) } as const;
    this.parts.push(providerMetadata ? { ...call, providerMetadata } : call);
  }
}
