import type { LanguageModel } from "../agent/index.js";
import { FlowError } from "../core/errors.js";
import { type FinishReason, Message, type Part, type Role } from "../core/message.js";
import type { ModelOptions } from "../core/model-options.js";
import { checkOptions } from "../core/options.js";

/** What a scripted model was asked. */
export interface ScriptedCall {
  /** All that was sent, with the instructions first. A tool's result is the text that a model reads. */
  readonly messages: readonly Message[];
  /** The names of the tools on offer. */
  readonly tools: readonly string[];
  readonly modelOptions: ModelOptions;
}

/** Text is a plain reply. An Error is thrown: give it a `statusCode` of 429 or 503 to be retried. */
export type ScriptedReply =
  | string
  | Error
  | {
      text?: string;
      /** Sent as JSON text, for an agent with an `output`. */
      json?: unknown;
      reasoning?: string;
      toolCalls?: readonly { name: string; arguments?: unknown }[];
      finishReason?: FinishReason;
      /** Unknown by default. */
      usage?: { inputTokens: number; outputTokens: number };
    };

type Responder = (call: ScriptedCall) => ScriptedReply | PromiseLike<ScriptedReply>;

export interface ScriptedModel extends LanguageModel {
  /** Every call so far, oldest first. */
  readonly calls: readonly ScriptedCall[];
}

// biome-ignore lint/suspicious/noExplicitAny: the AI SDK's form of a part
function partOf(part: any): Part {
  const call = { callId: part.toolCallId, name: part.toolName };
  if (part.type === "tool-call") return { type: part.type, ...call, arguments: part.input };
  if (part.type !== "tool-result") return part;
  const { type, value } = part.output;
  return { type: part.type, ...call, result: value, isError: type === "error-text" };
}

interface CallOptions extends ModelOptions {
  prompt: { role: Role; content: string | unknown[] }[];
  tools?: { name: string }[];
  toolChoice?: unknown;
  responseFormat?: unknown;
  includeRawChunks?: boolean;
  abortSignal?: AbortSignal;
}

function callOf(options: CallOptions): ScriptedCall {
  const {
    prompt,
    tools = [],
    toolChoice: _choice,
    responseFormat: _format,
    includeRawChunks: _raw,
    abortSignal: _signal,
    ...modelOptions
  } = options;
  const messages = prompt.map(
    ({ role, content }) =>
      new Message(role, typeof content === "string" ? content : content.map(partOf)),
  );
  return { messages, tools: tools.map(({ name }) => name), modelOptions };
}

function* streamOf(reply: Exclude<ScriptedReply, string | Error>, turn: number): Generator<object> {
  const { json, reasoning, toolCalls = [], finishReason = "stop", usage } = reply;
  const text = json === undefined ? reply.text : JSON.stringify(json);
  for (const [type, whole] of Object.entries({ reasoning, text })) {
    if (!whole) continue;
    yield { type: `${type}-start`, id: type };
    for (const delta of whole.split(/(?<=\s)(?=\S)/))
      yield { type: `${type}-delta`, id: type, delta };
    yield { type: `${type}-end`, id: type };
  }
  for (const [index, call] of toolCalls.entries()) {
    const input = JSON.stringify(call.arguments ?? {});
    yield {
      type: "tool-call",
      toolCallId: `call_${turn}_${index + 1}`,
      toolName: call.name,
      input,
    };
  }
  yield {
    type: "finish",
    finishReason: { unified: finishReason === "refusal" ? "content-filter" : finishReason },
    usage: {
      inputTokens: { total: usage?.inputTokens },
      outputTokens: { total: usage?.outputTokens },
    },
  };
}

/**
 * A model for tests, which streams word by word. Given a list, it gives one reply to each call and
 * fails when none is left. Given a function, it asks that for every reply.
 */
export function scriptedModel(
  script: readonly (ScriptedReply | Responder)[] | Responder,
): ScriptedModel {
  if (typeof script !== "function" && !Array.isArray(script)) {
    throw new FlowError(
      "INVALID_ARGUMENT",
      "scriptedModel takes a list of replies, or a function.",
    );
  }
  const calls: ScriptedCall[] = [];
  return {
    specificationVersion: "v3",
    provider: "scripted",
    modelId: "model",
    calls,
    async doStream(options: CallOptions) {
      const call = callOf(options);
      const turn = calls.push(call);
      const entry = typeof script === "function" ? script : script[turn - 1];
      if (entry === undefined) {
        const message = `The scripted model has no reply for call ${turn}. Add one to its script.`;
        throw new FlowError("MODEL_CONFIG", message);
      }
      const given = typeof entry === "function" ? await entry(call) : entry;
      if (given instanceof Error) throw given;
      const reply = typeof given === "string" ? { text: given } : given;
      const fields = ["text", "json", "reasoning", "toolCalls", "finishReason", "usage"];
      checkOptions("A scripted reply", reply, fields, "MODEL_CONFIG");
      const parts = streamOf(reply, turn);
      const stream = new ReadableStream({
        pull(controller) {
          const { done, value } = parts.next();
          if (done) controller.close();
          else controller.enqueue(value);
        },
      });
      return { stream };
    },
  };
}
