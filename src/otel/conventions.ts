import type { Attributes } from "@opentelemetry/api";
import { callIdOf, type ModelRequest, providerOf, toText } from "../agent/index.js";
import type { MiddlewareCall } from "../chain/index.js";
import { Message, type Part } from "../core/message.js";

const PROVIDER_NAMES: Record<string, string> = {
  google: "gcp.gemini",
  mistral: "mistral_ai",
  xai: "x_ai",
};
const FINISH_REASONS = {
  stop: "stop",
  length: "length",
  "tool-calls": "tool_call",
  refusal: "content_filter",
};

function partOf(part: Part): object {
  switch (part.type) {
    case "tool-call":
      return { type: "tool_call", id: part.callId, name: part.name, arguments: part.arguments };
    case "tool-result":
      return { type: "tool_call_response", id: part.callId, response: part.result };
    case "file":
      return { type: "file", mime_type: part.mediaType };
    case "source":
      return { type: "generic", generic_type: "source", uri: part.url, title: part.title };
    default:
      return { type: part.type, content: part.text };
  }
}

function messagesText(messages: readonly Message[]): string {
  return toText(
    messages.map(({ role, parts, finishReason }) => ({
      role,
      parts: parts.map(partOf),
      finish_reason: finishReason && FINISH_REASONS[finishReason],
    })),
  );
}

function requestAttributes(request: ModelRequest, withContent: boolean): Attributes {
  const { model, modelOptions, messages, outputSchema } = request;
  const provider = providerOf(model);
  return {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": PROVIDER_NAMES[provider] ?? provider,
    "gen_ai.request.model": model.modelId,
    "gen_ai.request.temperature": modelOptions.temperature,
    "gen_ai.request.max_tokens": modelOptions.maxOutputTokens,
    "gen_ai.request.top_p": modelOptions.topP,
    "gen_ai.request.top_k": modelOptions.topK,
    "gen_ai.request.presence_penalty": modelOptions.presencePenalty,
    "gen_ai.request.frequency_penalty": modelOptions.frequencyPenalty,
    "gen_ai.request.seed": modelOptions.seed,
    "gen_ai.output.type": outputSchema ? "json" : "text",
    "gen_ai.input.messages": withContent ? messagesText(messages) : undefined,
  };
}

/** A span's name and first attributes, by OpenTelemetry's conventions for generative AI. */
export function describeCall(call: MiddlewareCall, withContent: boolean): [string, Attributes] {
  const { kind, name, input, ctx } = call;
  if (kind === "model") {
    const request = input as ModelRequest;
    return [`chat ${request.model.modelId}`, requestAttributes(request, withContent)];
  }
  if (kind === "agent") {
    const attributes = { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name };
    return [`invoke_agent ${name}`, attributes];
  }
  if (kind !== "tool") return [name, {}];
  return [
    `execute_tool ${name}`,
    {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": name,
      "gen_ai.tool.type": "function",
      "gen_ai.tool.call.id": callIdOf(ctx),
      "gen_ai.tool.call.arguments": withContent ? toText(input) : undefined,
    },
  ];
}

export function describeOutput(kind: string, output: unknown, withContent: boolean): Attributes {
  if (kind === "tool" && withContent) return { "gen_ai.tool.call.result": toText(output) };
  if (kind !== "model" || !(output instanceof Message)) return {};
  return {
    "gen_ai.response.finish_reasons": [FINISH_REASONS[output.finishReason ?? "stop"]],
    "gen_ai.output.messages": withContent ? messagesText([output]) : undefined,
  };
}
