import { brand } from "./brand.js";
import { FlowError } from "./errors.js";
import { Message } from "./message.js";
import { describeType } from "./plain.js";

type PromptSource = string | Message | Prompt | readonly PromptSource[];

/** An immutable list of messages to give an agent. */
export class Prompt {
  readonly messages: readonly Message[];

  private constructor(messages: readonly Message[]) {
    this.messages = messages;
  }

  /** Text becomes a user's message; lists and prompts are flattened in order. */
  static from(...sources: readonly PromptSource[]): Prompt {
    const [first] = sources;
    return sources.length === 1 && first instanceof Prompt
      ? first
      : new Prompt(messagesOf(sources));
  }

  latest(): Message | undefined {
    return this.messages.at(-1);
  }
}
brand(Prompt, "Prompt");

function messagesOf(source: PromptSource): readonly Message[] {
  if (typeof source === "string") return [new Message("user", source)];
  if (source instanceof Message) return [source];
  if (source instanceof Prompt) return source.messages;
  if (Array.isArray(source)) return source.flatMap(messagesOf);
  throw new FlowError(
    "INVALID_ARGUMENT",
    `A prompt is made of text, Messages and Prompts, not ${describeType(source)}.`,
  );
}
