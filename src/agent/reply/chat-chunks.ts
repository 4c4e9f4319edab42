interface CallDelta {
  index?: number;
  id?: string;
  function?: { name?: string; arguments?: string };
}

interface Chunk {
  system_fingerprint?: string;
  choices?: {
    delta?: { tool_calls?: CallDelta[]; reasoning_content?: unknown; reasoning?: unknown };
  }[];
}

interface Call {
  readonly index: number | undefined;
  readonly toolCallId: string;
  toolName: string;
  input: string;
}

function isWhole(json: string): boolean {
  try {
    JSON.parse(json.trim() || "{}");
    return true;
  } catch {
    return false;
  }
}

/**
 * Reads from a chat-completions server's own chunks what the provider packages lose: they merge or
 * drop tool calls that share an index, and OpenAI's ignores the reasoning that other servers send.
 */
export class ChatChunks {
  private readonly calls: Call[] = [];
  /** The call that each of the server's indexes last stood for. */
  private readonly latest = new Map<number | undefined, Call>();
  private reasoning = "";
  /** Ollama rounds long numbers in arguments, under whatever name it is reached. */
  isFromOllama = false;

  take(chunk: unknown): void {
    this.isFromOllama ||= (chunk as Chunk | undefined)?.system_fingerprint === "fp_ollama";
    const delta = (chunk as Chunk | undefined)?.choices?.[0]?.delta;
    const reasoning = delta?.reasoning_content ?? delta?.reasoning;
    if (typeof reasoning === "string") this.reasoning += reasoning;
    if (Array.isArray(delta?.tool_calls)) for (const each of delta.tool_calls) this.addPiece(each);
  }

  /** The reasoning that has come since this was last asked. */
  takeReasoning(): string {
    const { reasoning } = this;
    this.reasoning = "";
    return reasoning;
  }

  /** All the calls, if some of them share an index. Otherwise the provider's word stands. */
  get untangled(): readonly Call[] | undefined {
    return this.calls.length > this.latest.size ? this.calls : undefined;
  }

  private addPiece({ id, index, function: piece }: CallDelta): void {
    const last = this.latest.get(index);
    const known = id && this.calls.find((each) => each.toolCallId === id && each.index === index);
    // Some servers change the id with every piece, so a new one alone does not start a call.
    const starts = piece?.name && id && (piece.name !== last?.toolName || isWhole(last.input));
    let call = known || (starts && last?.toolName ? undefined : last);
    if (!call) {
      call = { index, toolCallId: id ?? "", toolName: "", input: "" };
      this.calls.push(call);
    }
    call.toolName ||= piece?.name ?? "";
    call.input += piece?.arguments ?? "";
    this.latest.set(index, call);
  }
}
