import { randomId } from "../../core/ids.js";
import { Message } from "../../core/message.js";
import { Prompt } from "../../core/prompt.js";
import type { LiveFrame } from "../live-frame.js";
import type { Stream } from "../stream.js";

/** The text that one attempt streams. It carries on under the same id after a pause. */
export class Reply {
  readonly id: string;
  readonly path: string;
  readonly replaces: string | undefined;
  /** Kept only when there is someone to receive `message.finish`. */
  private whole = "";
  private pieces = 0;
  /** Pieces that readers got before the pause. */
  private readonly sent: number;

  constructor(
    private readonly frame: LiveFrame,
    author: LiveFrame,
  ) {
    const earlier = frame.marks.reply;
    const held = earlier?.pieces !== undefined;
    this.id = held ? earlier.id : randomId();
    this.replaces = held ? earlier.replaces : earlier?.id;
    this.sent = earlier?.pieces ?? 0;
    this.path = author.path;
    if (author !== frame) author.mark.spokenFor();
  }

  /** Returns a promise while the reader, or the recorder, is behind. */
  write(text: string, type: "text" | "reasoning"): Promise<void> | undefined {
    const { frame } = this;
    const { execution } = frame;
    if (text.length > execution.limits.eventSize)
      execution.keep(text, "A streamed piece", "eventSize");
    const observed = execution.events.isObserved && !frame.capture;
    if (observed && type === "text") this.whole += text;
    if (this.pieces++ < this.sent) return undefined;
    if (this.pieces === this.sent + 1) frame.mark.replied({ id: this.id });
    if (observed) {
      const piece = type === "text" ? { text } : { text: "", reasoning: text };
      const replaces = this.replaces === undefined ? undefined : { replaces: this.replaces };
      const fields = { messageId: this.id, ...piece, ...replaces };
      execution.events.publish("message.delta", this.path, fields);
    }
    const stream = streamOf(frame);
    if (!stream) return execution.recorder?.backlog;
    stream.push(new Message("assistant", type === "text" ? text : [{ type, text }], this), true);
    return stream.backlog;
  }

  /** What the step streams from here on is new, though it has not repeated its earlier pieces. */
  carryOn(): void {
    this.pieces = Math.max(this.pieces, this.sent);
  }

  /** Keeps the reply open through a pause. */
  hold(): void {
    this.carryOn();
    const { id, pieces, replaces } = this;
    this.frame.mark.replied({ id, pieces, replaces });
  }

  toMessage(): Message {
    return new Message("assistant", this.whole, this);
  }
}

/** Where the pieces that are streamed in `frame` go, if anywhere. */
export function streamOf(frame: LiveFrame): Stream | undefined {
  return frame.capture ?? frame.execution.surroundings.stream;
}

function carries(value: unknown, { id }: Message): boolean {
  if (value instanceof Message) return value.id === id;
  const list = value instanceof Prompt ? value.messages : value;
  return Array.isArray(list) && list.some((item) => item instanceof Message && item.id === id);
}

/** A copy of a returned message that names its author, or nothing if the step only passed it on. */
export function signReply(
  frame: LiveFrame,
  { input, author, reply }: { input: unknown; author: LiveFrame; reply: Reply | undefined },
  message: Message,
): Message | undefined {
  if (message.path !== undefined) return undefined;
  if (carries(input, message) || carries(frame.execution.facts.input, message)) return undefined;
  return new Message(message.role, message.parts, {
    id: reply?.id ?? message.id,
    path: author.path,
    replaces: reply ? reply.replaces : frame.marks.reply?.id,
    finishReason: message.finishReason,
  });
}

/** Announces the whole reply. A stream's reader gets it only if it was not streamed in pieces. */
export function publishReply(
  frame: LiveFrame,
  reply: Reply | undefined,
  returned: Message | undefined,
): void {
  const { events } = frame.execution;
  const wasStreamed = reply !== undefined || frame.marks.spoken;
  const saysSomething = returned?.parts.some(({ type }) => type === "text" || type === "file");
  if (returned && saysSomething && !wasStreamed) streamOf(frame)?.push(returned, false);
  if (!events.isObserved || frame.capture) return;
  const message = returned ?? (reply as Reply).toMessage();
  events.publish("message.finish", message.path as string, { messageId: message.id, message });
}
