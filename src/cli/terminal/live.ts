import type { ChainEvent } from "../../core/events.js";
import { style } from "./output.js";
import { formatDuration, safeLine, safeText } from "./text.js";

/** A step is announced only if it takes this long, so that a quick one gets a single line. */
const SLOW_MS = 500;
/** A reply that is silent for this long lets those behind it speak. */
const SILENCE_MS = 1500;

/** One step's line, or a stretch of one reply. */
interface Block {
  /** What is not on the screen yet. */
  unwritten: string;
  reply?: { id: string; path: string };
}

/**
 * Shows steps and text as they happen. It only appends, so it suits any terminal and any log. One
 * reply streams at a time, under its author's path, while the others wait their turn.
 */
export class LiveView {
  /** The whole of the reply that ended last. */
  lastReply: string | undefined;
  readonly #blocks: Block[] = [];
  readonly #running = new Map<string, { since: number; timer: NodeJS.Timeout }>();
  /** The replies of which some text has been shown. */
  readonly #spoken = new Set<string>();
  #silence: NodeJS.Timeout | undefined;

  constructor(private readonly write: (text: string) => void) {}

  readonly hear = (event: ChainEvent): void => {
    const path = safeLine(event.path);
    if (event.type === "message.delta") this.#say(event.messageId, event.path, event.text);
    else if (event.type === "message.finish") {
      this.#end(({ id }) => id === event.messageId);
      if (this.#spoken.delete(event.messageId)) this.lastReply = event.message.text;
    } else if (event.type === "branch.select") {
      this.#line(style("dim", `→ ${path}: ${safeLine(event.key, 80)}`));
    } else if (event.type === "step.start") {
      const announce = () => this.#line(style("dim", `… ${path}`));
      const timer = setTimeout(() => event.kind === "model" || announce(), SLOW_MS).unref();
      this.#running.set(event.path, { since: event.at, timer });
    } else if ("attempt" in event) this.#stepEnded(event, path);
    this.#flush();
  };

  /** Writes all that is waiting, so that something else can use the terminal. */
  finish(): void {
    for (const { timer } of this.#running.values()) clearTimeout(timer);
    this.#end(() => true);
    this.#flush();
  }

  #stepEnded(event: Extract<ChainEvent, { attempt: number }>, path: string): void {
    const running = this.#running.get(event.path);
    this.#running.delete(event.path);
    clearTimeout(running?.timer);
    const discard = "discard" in event ? event.discard : undefined;
    this.#end((reply) => reply.path === event.path || reply.id === discard);
    const dropped = discard && this.#spoken.delete(discard) ? ", and its text is discarded" : "";
    if (event.type === "step.retry") {
      const why = safeLine(event.error.message, 200);
      this.#line(style("yellow", `↻ ${path} will try again${dropped}: ${why}`));
    } else if (event.type === "step.error") this.#line(`${style("red", "✗")} ${path}`);
    else if (event.type === "step.finish" && event.kind !== "model") {
      const time = running ? ` ${formatDuration(event.at - running.since)}` : "";
      this.#line(`${style("green", "✓")} ${path}${style("dim", time)}`);
    }
  }

  #say(id: string, path: string, text: string): void {
    if (text === "") return;
    clearTimeout(this.#running.get(path)?.timer);
    this.#spoken.add(id);
    let block = this.#blocks.find(({ reply }) => reply?.id === id);
    if (!block) {
      block = { unwritten: `${style("cyan", safeLine(path))}\n  `, reply: { id, path } };
      this.#blocks.push(block);
    }
    // A piece can end between the two halves of a CRLF.
    block.unwritten += safeText(text.replace(/\r$/, "")).replaceAll("\n", "\n  ");
  }

  #line(text: string): void {
    this.#blocks.push({ unwritten: `${text}\n` });
    this.#flush();
  }

  #end(matches: (reply: NonNullable<Block["reply"]>) => boolean): void {
    for (const block of this.#blocks) {
      if (!block.reply || !matches(block.reply)) continue;
      block.reply = undefined;
      block.unwritten += "\n";
    }
  }

  #flush(): void {
    for (let first = this.#blocks[0]; first; first = this.#blocks[0]) {
      if (first.unwritten !== "") {
        this.write(first.unwritten);
        first.unwritten = "";
        clearTimeout(this.#silence);
        this.#silence = undefined;
      }
      if (first.reply) break;
      this.#blocks.shift();
    }
    if (this.#blocks.length < 2) return;
    this.#silence ??= setTimeout(() => {
      this.#end((reply) => reply === this.#blocks[0]?.reply);
      this.#flush();
    }, SILENCE_MS).unref();
  }
}
