import { randomId } from "../../core/ids.js";
import { Message } from "../../core/message.js";
import { Prompt } from "../../core/prompt.js";
import type { Attempt } from "./attempt.js";

function authorOf({ spec, parent, frame }: Attempt): string {
  return (spec.speaksForParent && parent ? parent.frame : frame).path;
}

/** The text that one attempt streams. It carries on under the same id after a pause. */
export class Reply {
  readonly id: string;
  readonly path: string;
  readonly replaces: string | undefined;
  /** Kept only when there is someone to receive `message.finish`. */
  text = "";
  private pieces = 0;
  /** Pieces that readers got before the pause. */
  private readonly sent: number;

  constructor(private readonly attempt: Attempt) {
    const earlier = attempt.frame.note?.reply;
    const held = earlier?.pieces !== undefined;
    this.id = held ? earlier.id : randomId();
    this.replaces = held ? earlier.replaces : earlier?.id;
    this.sent = earlier?.pieces ?? 0;
    this.path = authorOf(attempt);
  }

  /** Returns a promise while the reader, or the store, is behind. */
  write(text: string, type: "text" | "reasoning"): Promise<void> | undefined {
    const { execution, frame } = this.attempt;
    if (execution.observed && type === "text") this.text += text;
    if (this.pieces++ < this.sent) return undefined;
    if (this.pieces === this.sent + 1) frame.mark({ reply: { id: this.id } });
    if (execution.observed) {
      const piece = type === "text" ? { text } : { text: "", reasoning: text };
      const replaces = this.replaces === undefined ? undefined : { replaces: this.replaces };
      execution.publish("message.delta", this.path, { messageId: this.id, ...piece, ...replaces });
    }
    const { stream } = execution;
    if (!stream) return execution.journal?.backlog;
    stream.push(new Message("assistant", type === "text" ? text : [{ type, text }], this), true);
    return stream.backlog;
  }

  hold(): void {
    const pieces = Math.max(this.pieces, this.sent);
    this.attempt.frame.mark({ reply: { id: this.id, pieces, replaces: this.replaces } });
  }
}

function carries(value: unknown, { id }: Message): boolean {
  if (value instanceof Message) return value.id === id;
  const list = value instanceof Prompt ? value.messages : value;
  return Array.isArray(list) && list.some((item) => item instanceof Message && item.id === id);
}

/** A copy of a returned message that names its author, or nothing if the step only passed it on. */
export function signReply(attempt: Attempt, message: Message): Message | undefined {
  if (message.path !== undefined || attempt.spec.quiet) return undefined;
  if (carries(attempt.input, message) || carries(attempt.execution.input, message))
    return undefined;
  const { reply } = attempt;
  return new Message(message.role, message.parts, {
    id: reply?.id ?? message.id,
    path: authorOf(attempt),
    replaces: reply ? reply.replaces : attempt.frame.note?.reply?.id,
    finishReason: message.finishReason,
  });
}

/** Announces the whole reply. A stream's reader gets it only if it was not streamed in pieces. */
export function publishReply({ execution, reply }: Attempt, returned: Message | undefined): void {
  if (returned && !reply && returned.parts.some(({ type }) => type === "text" || type === "file")) {
    execution.stream?.push(returned, false);
  }
  if (!execution.observed) return;
  const message = returned ?? new Message("assistant", reply?.text ?? "", reply);
  execution.publish("message.finish", message.path as string, { messageId: message.id, message });
}
