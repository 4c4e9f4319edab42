import { Message, type Part } from "../core/message.js";
import { type ModelOptions, mergeModelOptions } from "../core/model-options.js";
import { isPlainObject } from "../core/plain.js";
import type { JsonSchema } from "../core/schema.js";
import { speaksChat } from "./chat-chunks.js";
import type { LanguageModel } from "./language-model.js";
import { closeObjects } from "./schemas.js";
import { toText } from "./text.js";

/** The input of a model call, as middleware sees it and may replace it. */
export interface ModelRequest {
  readonly model: LanguageModel;
  /** All that is sent, with the instructions first as a system message. */
  readonly messages: readonly Message[];
  readonly tools: readonly { name: string; description: string; inputSchema: JsonSchema }[];
  /** What the reply must fit, when the agent has an `output`. */
  readonly outputSchema: JsonSchema | undefined;
  readonly modelOptions: ModelOptions;
}

type Version = LanguageModel["specificationVersion"];
type FilePart = Extract<Part, { type: "file" }>;

function fileData(given: FilePart["data"], version: Version): unknown {
  const text = given instanceof Uint8Array ? undefined : String(given);
  const inline = text && /^data:[^,]*;base64,/.exec(text);
  // Base64 has no colon, so text with a scheme is an address.
  if (text && !inline && /^[a-z][a-z0-9+.-]*:/i.test(text.slice(0, 40))) {
    const url = new URL(text);
    return version === "v3" ? url : { type: "url", url };
  }
  const data = inline ? text.slice(inline[0].length) : given;
  return version === "v3" ? data : { type: "data", data };
}

function wirePart(part: Part, version: Version): object {
  const providerOptions = part.providerMetadata;
  switch (part.type) {
    case "text":
    case "reasoning":
      return { type: part.type, text: part.text, providerOptions };
    case "file": {
      const { type, mediaType, filename } = part;
      return { type, mediaType, filename, data: fileData(part.data, version), providerOptions };
    }
    case "tool-call": {
      // Providers refuse a history in which arguments are not an object, even their own.
      const input = isPlainObject(part.arguments) ? JSON.parse(toText(part.arguments)) : {};
      return {
        type: part.type,
        toolCallId: part.callId,
        toolName: part.name,
        input,
        providerOptions,
      };
    }
    case "tool-result": {
      const output = { type: part.isError ? "error-text" : "text", value: toText(part.result) };
      return {
        type: part.type,
        toolCallId: part.callId,
        toolName: part.name,
        output,
        providerOptions,
      };
    }
  }
}

/** Few providers take a file inside a tool's result, and all take one from the user. */
function filesOfResults({ parts }: Message): Part[] {
  return parts.flatMap((part): Part[] => {
    if (part.type !== "tool-result" || !(part.result instanceof Message)) return [];
    const files = part.result.parts.filter(({ type }) => type === "file");
    const text = `The tool "${part.name}" returned these files:`;
    return files.length > 0 ? [{ type: "text", text }, ...files] : [];
  });
}

function wirePrompt(messages: readonly Message[], version: Version): object[] {
  const system: object[] = [];
  const turns: object[] = [];
  const add = (role: string, parts: readonly Part[]): void => {
    const kept = parts.filter((part) => part.type !== "text" || part.text || part.providerMetadata);
    // Providers refuse an empty turn, such as a refusal without words.
    if (kept.every(({ type }) => type === "reasoning")) return;
    turns.push({ role, content: kept.map((part) => wirePart(part, version)) });
  };
  for (const message of messages) {
    const { role, parts, text } = message;
    // Anthropic and Google take system messages only at the start.
    if (role === "system") {
      system.push({ role, content: text, providerOptions: parts[0]?.providerMetadata });
    } else add(role, parts);
    if (role === "tool") add("user", filesOfResults(message));
  }
  return [...system, ...turns];
}

function withoutStrictMode(given: ModelOptions["providerOptions"] = {}): typeof given {
  const loose = (name: string) => ({ [name]: { strictJsonSchema: false, ...given[name] } });
  return { ...given, ...loose("openai"), ...loose("openaiCompatible") };
}

/** A request as the AI SDK's `doStream` takes it. */
export function toCallOptions(request: ModelRequest, abortSignal: AbortSignal): object {
  const { model, messages, tools, outputSchema } = request;
  const options = mergeModelOptions({}, request.modelOptions);
  const format = outputSchema && closeObjects(outputSchema);
  if (format && !format.strict)
    options.providerOptions = withoutStrictMode(options.providerOptions);
  return {
    ...options,
    prompt: wirePrompt(messages, model.specificationVersion),
    tools: tools.length > 0 ? tools.map((tool) => ({ type: "function", ...tool })) : undefined,
    responseFormat: format && { type: "json", schema: format.schema },
    ...(speaksChat(model) && { includeRawChunks: true }),
    abortSignal,
  };
}
