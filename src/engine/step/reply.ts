import { randomId } from "../../core/ids.js";
import { Message } from "../../core/message.js";
import { Prompt } from "../../core/prompt.js";
import type { Frame } from "../frame.js";
import type { Node } from "../node.js";
import type { Stream } from "../stream.js";
import type { Attempt } from "./attempt.js";

function authorOf(attempt: Attempt): Frame {
  const { spec, parent, frame } = attempt;
  return spec.speaksForParent && parent ? authorOf(parent) : frame;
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
    const author = authorOf(attempt);
    this.path = author.path;
    if (author !== attempt.frame && !author.note?.spoken) author.mark({ spoken: true });
  }

  /** Returns a promise while the reader, or the store, is behind. */
  write(text: string, type: "text" | "reasoning"): Promise<void> | undefined {
    const { execution, frame } = this.attempt;
    const observed = execution.observed && !frame.capture;
    if (observed && type === "text") this.text += text;
    if (this.pieces++ < this.sent) return undefined;
    if (this.pieces === this.sent + 1) frame.mark({ reply: { id: this.id } });
    if (observed) {
      const piece = type === "text" ? { text } : { text: "", reasoning: text };
      const replaces = this.replaces === undefined ? undefined : { replaces: this.replaces };
      execution.publish("message.delta", this.path, { messageId: this.id, ...piece, ...replaces });
    }
    const stream = frame.capture ?? execution.stream;
    if (!stream) return execution.journal?.backlog;
    stream.push(new Message("assistant", type === "text" ? text : [{ type, text }], this), true);
    return stream.backlog;
  }

  /** What the step streams from here on is new, though it has not repeated its earlier pieces. */
  carryOn(): void {
    this.pieces = Math.max(this.pieces, this.sent);
  }

  hold(): void {
    this.carryOn();
    const { id, pieces, replaces } = this;
    this.attempt.frame.mark({ reply: { id, pieces, replaces } });
  }
}

/**
 * Runs a flow as a call of `attempt`, with its pieces going to `stream` for the step to pass on. After
 * a pause the flow does not repeat its pieces, so neither will the step.
 */
export function runCaptured(
  attempt: Attempt,
  node: Node,
  input: unknown,
  stream: Stream,
): Promise<unknown> {
  if (attempt.frame.note?.reply?.pieces !== undefined) {
    attempt.reply ??= new Reply(attempt);
    attempt.reply.carryOn();
  }
  return attempt.calls.track(() => attempt.calls.run(node, input, undefined, stream));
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
    path: authorOf(attempt).path,
    replaces: reply ? reply.replaces : attempt.frame.note?.reply?.id,
    finishReason: message.finishReason,
  });
}

/** Announces the whole reply. A stream's reader gets it only if it was not streamed in pieces. */
export function publishReply(
  { execution, frame, reply }: Attempt,
  returned: Message | undefined,
): void {
  const streamed = reply !== undefined || frame.note?.spoken;
  if (
    returned &&
    !streamed &&
    returned.parts.some(({ type }) => type === "text" || type === "file")
  ) {
    (frame.capture ?? execution.stream)?.push(returned, false);
  }
  if (!execution.observed || frame.capture) return;
  const message = returned ?? new Message("assistant", reply?.text ?? "", reply);
  execution.publish("message.finish", message.path as string, { messageId: message.id, message });
}
