import type { Message } from "../../core/message.js";
import type { ModelOptions } from "../../core/model-options.js";
import type { JsonSchema } from "../../core/schema.js";
import type { LanguageModel } from "../language-model.js";

/** Whether the model may, may not or must call a tool, or which one it must call. */
export type ToolChoice = "auto" | "none" | "required" | { type: "tool"; toolName: string };

/** A tool as a model is told of it. */
export interface OfferedTool {
  name: string;
  description: string;
  inputSchema: JsonSchema;
  /** What an AI SDK tool tells its provider besides, such as the `id` and `args` of a web search. */
  settings?: Record<string, unknown>;
}

/** The input of a model call, as middleware sees it and may replace it. */
export interface ModelRequest {
  readonly model: LanguageModel;
  /** All that is sent, with the instructions first as a system message. */
  readonly messages: readonly Message[];
  readonly tools: readonly OfferedTool[];
  readonly toolChoice?: ToolChoice;
  /** What the reply must fit, when the agent has an `output`. */
  readonly outputSchema: JsonSchema | undefined;
  readonly modelOptions: ModelOptions;
}

/** Whether a provider defines the tool, so that it has an id there in place of a schema. */
export function isProviderTool({ settings }: OfferedTool): boolean {
  return settings?.type === "provider";
}
