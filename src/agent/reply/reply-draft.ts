import { randomId } from "../../core/ids.js";
import type { Part } from "../../core/message.js";
import type { Usage } from "../../core/usage.js";
import { parseJson } from "../json/parse.js";
import type { Price } from "../language-model.js";
import { ModelError } from "../model-error.js";
import type { FittedRequest } from "../request/fit.js";
import { isOwnCall } from "../request/pair-calls.js";
import { ChatChunks } from "./chat-chunks.js";
import { type Ending, endingOf, type Finish } from "./finish.js";
import { type Piece, ThinkSplitter } from "./think-splitter.js";
import type { ProviderWarning } from "./warnings.js";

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
  | {
      type: "tool-result";
      toolCallId: string;
      toolName: string;
      result: unknown;
      isError?: boolean;
      preliminary?: boolean;
    }
  | { type: "tool-approval-request" }
  | { type: "source"; url?: string; title?: string }
  | { type: "stream-start"; warnings?: ProviderWarning[] }
  | { type: "file"; mediaType: string; data: Bytes | { data: Bytes; url?: URL } }
  | { type: "finish"; finishReason?: Finish; usage?: ReportedUsage }
  | { type: "error"; error: unknown }
  | { type: "raw"; rawValue: unknown }
);
type StreamedCall = Omit<Extract<StreamPart, { type: "tool-call" }>, "type">;

/** Without the fields that have no value, which a stored message need not hold. */
function compact<T extends Part>(part: T): T {
  return Object.fromEntries(Object.entries(part).filter(([, value]) => value !== undefined)) as T;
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

  constructor(
    private readonly provider: string,
    private readonly request: FittedRequest,
  ) {}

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
        if (this.request.dialect.speaksChat) this.chunks.take(part.rawValue);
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
        this.addCall(part);
        return [];
      case "tool-result": {
        const {
          type,
          toolCallId: callId,
          toolName: name,
          result,
          isError,
          providerMetadata,
        } = part;
        const runBy = this.provider;
        if (!part.preliminary)
          this.parts.push(
            compact({ type, callId, name, result, isError, runBy, providerMetadata }),
          );
        return [];
      }
      case "source": {
        const { type, url, title, providerMetadata } = part;
        this.parts.push(compact({ type, url, title, providerMetadata }));
        return [];
      }
      case "tool-approval-request": {
        const message =
          "it asked for approval of a tool that the provider runs, which cannot be given. " +
          'Turn that tool\'s approval off, or reach its server with mcp() from "batonflow/mcp"';
        throw new ModelError(message, { transient: false });
      }
      case "file": {
        const { mediaType, data } = part;
        const isBare = typeof data === "string" || data instanceof Uint8Array;
        const { providerMetadata } = part;
        this.parts.push(
          compact({
            type: "file",
            mediaType,
            data: isBare ? data : (data.url ?? data.data),
            providerMetadata,
          }),
        );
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

  /** Throws unless the stream reached a proper end. */
  async complete(): Promise<Ending> {
    const parts: Part[] = [];
    for (const part of this.parts) {
      if (part.type === "tool-call")
        parts.push({ ...part, arguments: await this.parse(part.arguments as string) });
      else if (!("text" in part) || part.text || part.providerMetadata) parts.push(part);
    }
    return endingOf(parts, this.finish?.finishReason);
  }

  /** Text that is not JSON stays as it is, to be refused as that call's result. */
  private async parse(input: string | undefined): Promise<unknown> {
    const text = input?.trim() || "{}";
    try {
      // Digits that a server has rounded must not pass for the model's own.
      const isRounded = this.request.dialect.roundsNumbers || this.chunks.isFromOllama;
      return (isRounded ? JSON.parse(text) : await parseJson(text)) ?? {};
    } catch {
      return input;
    }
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
    const given = this.parts.filter(isOwnCall);
    this.parts = this.parts.filter((part) => !isOwnCall(part));
    this.callIds.clear();
    for (const call of untangled) {
      const { providerMetadata } = given.find(({ callId }) => callId === call.toolCallId) ?? {};
      this.addCall({ ...call, providerMetadata });
    }
  }

  /** Its arguments stay text until the reply is complete. */
  private addCall({
    toolCallId: id,
    toolName,
    input,
    providerExecuted,
    providerMetadata,
  }: StreamedCall): void {
    const callId = id && !this.callIds.has(id) ? id : `call_${randomId()}`;
    this.callIds.add(callId);
    const name = this.request.renamed.get(toolName) ?? toolName;
    const runBy = providerExecuted ? this.provider : undefined;
    this.parts.push(
      compact({ type: "tool-call", callId, name, arguments: input, runBy, providerMetadata }),
    );
  }
}
