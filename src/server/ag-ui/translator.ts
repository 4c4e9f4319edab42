import type { ChainEvent } from "../../core/events.js";
import { Message } from "../../core/message.js";
import { toJson } from "../chain-json.js";
import type { ChatMessage } from "./input.js";

export type AgUiEvent = { type: string } & Record<string, unknown>;
type Events = Iterable<AgUiEvent>;

const reasoningId = (messageId: string): string => `${messageId}:reasoning`;

function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(toJson(value));
}

/** Turns the chain events of one run into AG-UI events, which must open and close in pairs. */
export class Translator {
  /** What the client holds. AG-UI can take a message back only by sending all the others. */
  private readonly transcript: Map<string, ChatMessage>;
  /** The ids of the tool calls that have no result yet, by path. */
  readonly calls = new Map<string, string>();
  private readonly steps = new Set<string>();
  private readonly texts = new Set<string>();
  private readonly thoughts = new Set<string>();

  constructor(messages: readonly ChatMessage[]) {
    this.transcript = new Map(messages.map((message) => [message.id, message]));
  }

  *translate(event: ChainEvent): Events {
    switch (event.type) {
      case "step.start":
        if (this.steps.has(event.path)) return;
        this.steps.add(event.path);
        return yield { type: "STEP_STARTED", stepName: event.path };
      case "step.retry":
      case "step.error":
      case "step.abort":
        if (event.discard) yield* this.discard(event.discard);
        return yield* this.endStep(event.path);
      case "step.finish":
      case "step.pause":
        return yield* this.endStep(event.path);
      case "message.delta":
        if (event.replaces) yield* this.discard(event.replaces);
        if (event.reasoning) yield* this.think(reasoningId(event.messageId), event.reasoning);
        return yield* this.say(event.messageId, event.text);
      case "message.finish":
        return yield* this.finish(event.message);
      case "tool.call":
        return yield* this.call(event);
      case "tool.result": {
        const [id, toolCallId] = [`${event.chainId}:${event.seq}`, event.callId];
        this.calls.delete(event.path);
        const content = asText(event.result);
        this.transcript.set(id, { id, role: "tool", toolCallId, content });
        return yield { type: "TOOL_CALL_RESULT", messageId: id, toolCallId, content, role: "tool" };
      }
      case "custom":
        return yield { type: "CUSTOM", name: event.name, value: toJson(event.data) };
    }
  }

  /** A chat shows only messages, so a result that is text is said, unless it has been. */
  *conclude(id: string, result: unknown): Events {
    const text = result instanceof Message ? result.text : result;
    if (typeof text !== "string") return;
    const messages = [...this.transcript.values()];
    const reply = messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1);
    if (reply.some(({ role, content }) => role === "assistant" && content === text)) return;
    yield* this.say(id, text);
  }

  *closeAll(): Events {
    for (const id of this.thoughts) yield* this.endThought(id);
    for (const id of this.texts) yield* this.endText(id);
    for (const path of this.steps) yield* this.endStep(path);
  }

  private append(id: string, role: string, text: string): void {
    const known = this.transcript.get(id);
    this.transcript.set(id, { ...known, id, role, content: `${known?.content ?? ""}${text}` });
  }

  private *say(messageId: string, delta: string): Events {
    if (delta === "") return;
    yield* this.endThought(reasoningId(messageId));
    if (!this.texts.has(messageId))
      yield { type: "TEXT_MESSAGE_START", messageId, role: "assistant" };
    this.texts.add(messageId);
    this.append(messageId, "assistant", delta);
    yield { type: "TEXT_MESSAGE_CONTENT", messageId, delta };
  }

  private *think(messageId: string, delta: string): Events {
    if (!this.thoughts.has(messageId)) {
      this.thoughts.add(messageId);
      yield { type: "REASONING_START", messageId };
      yield { type: "REASONING_MESSAGE_START", messageId, role: "reasoning" };
    }
    this.append(messageId, "reasoning", delta);
    yield { type: "REASONING_MESSAGE_CONTENT", messageId, delta };
  }

  private *finish({ id, role, text, replaces }: Message): Events {
    if (replaces) yield* this.discard(replaces);
    if (role === "assistant" && !this.transcript.has(id)) yield* this.say(id, text);
    yield* this.endText(id);
  }

  private *call(event: ChainEvent<"tool.call">): Events {
    const { callId: toolCallId, name } = event;
    const id = `${event.chainId}:${event.seq}`;
    this.calls.set(event.path, toolCallId);
    const delta = JSON.stringify(toJson(event.arguments ?? {}));
    const toolCalls = [{ id: toolCallId, type: "function", function: { name, arguments: delta } }];
    this.transcript.set(id, { id, role: "assistant", toolCalls });
    yield { type: "TOOL_CALL_START", toolCallId, toolCallName: name, parentMessageId: id };
    yield { type: "TOOL_CALL_ARGS", toolCallId, delta };
    yield { type: "TOOL_CALL_END", toolCallId };
  }

  private *discard(id: string): Events {
    yield* this.endText(id);
    const held = [id, reasoningId(id)].filter((each) => this.transcript.delete(each));
    if (held.length > 0)
      yield { type: "MESSAGES_SNAPSHOT", messages: [...this.transcript.values()] };
  }

  private *endText(messageId: string): Events {
    yield* this.endThought(reasoningId(messageId));
    if (this.texts.delete(messageId)) yield { type: "TEXT_MESSAGE_END", messageId };
  }

  private *endThought(messageId: string): Events {
    if (!this.thoughts.delete(messageId)) return;
    yield { type: "REASONING_MESSAGE_END", messageId };
    yield { type: "REASONING_END", messageId };
  }

  private *endStep(stepName: string): Events {
    if (this.steps.delete(stepName)) yield { type: "STEP_FINISHED", stepName };
  }
}
