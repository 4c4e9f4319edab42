import type { EventJson } from "../api/types";

import { headlineOf } from "../inbox/tool-call";

export interface Reply {
  type: "reply";
  seq: number;
  path: string;
  text: string;
  reasoning: string;
  streaming: boolean;
}

export type Entry =
  | Reply
  | (EventJson<"request.close"> & { question: string })
  | EventJson<"branch.select" | "tool.call" | "tool.result" | "custom" | "step.retry">;

/** The events that a person would read as the story of a chain, with streamed pieces joined. */
export class Transcript {
  readonly entries: Entry[] = [];
  readonly #replies = new Map<string, Reply>();
  readonly #questions = new Map<string, string>();

  add(event: EventJson): void {
    if ("discard" in event) this.#discard(event.discard);
    switch (event.type) {
      case "message.delta": {
        this.#discard(event.replaces);
        const reply = this.#replyFor(event);
        reply.text += event.text;
        reply.reasoning += event.reasoning ?? "";
        return;
      }
      case "message.finish": {
        const { text, replaces } = event.message;
        this.#discard(replaces);
        if (!text && !this.#replies.has(event.messageId)) return;
        Object.assign(this.#replyFor(event), { text, streaming: false });
        return void this.#replies.delete(event.messageId);
      }
      case "request.open":
        return void this.#questions.set(event.request.id, headlineOf(event.request));
      case "request.close": {
        const question = this.#questions.get(event.requestId) ?? "";
        return void this.entries.push({ ...event, question });
      }
      case "branch.select":
      case "tool.call":
      case "tool.result":
      case "custom":
      case "step.retry":
        this.entries.push(event);
    }
  }

  /** The last thing that the step at `path` said, or that any step did. */
  latestReply(path?: string): Reply | undefined {
    return this.entries.findLast(
      (entry): entry is Reply => entry.type === "reply" && entry.path === (path ?? entry.path),
    );
  }

  #replyFor({ messageId, seq, path }: EventJson<"message.delta" | "message.finish">): Reply {
    let reply = this.#replies.get(messageId);
    if (!reply) {
      reply = { type: "reply", seq, path, text: "", reasoning: "", streaming: true };
      this.#replies.set(messageId, reply);
      this.entries.push(reply);
    }
    return reply;
  }

  /** Drops what a failed attempt had streamed. */
  #discard(id = ""): void {
    const reply = this.#replies.get(id);
    if (!reply) return;
    this.#replies.delete(id);
    this.entries.splice(this.entries.lastIndexOf(reply), 1);
  }
}
