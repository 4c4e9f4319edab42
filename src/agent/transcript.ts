import type { Context } from "../chain/index.js";
import type { Message } from "../core/message.js";
import { onExit } from "./step-state.js";
import type { Exchange } from "./tools/exchange.js";

/**
 * The messages of one run of an agent. Those worth remembering are appended to its conversation as
 * they come, and commit with the agent's result, so a cancel or a failure leaves none behind. If a
 * tool writes to the same list, the engine commits what came before that tool's call first.
 */
export class Transcript {
  private running: Exchange | undefined;

  constructor(
    private readonly ctx: Context,
    private readonly key: string | undefined,
    /** All that the model is sent. */
    private readonly sent: Message[],
  ) {
    if (key === undefined) return;
    onExit(ctx, (_, append) => {
      for (const message of this.running?.messages() ?? []) append(key, message);
    });
  }

  get messages(): readonly Message[] {
    return [...this.sent];
  }

  /** For the model alone, as a repair turn is. */
  tell(...messages: Message[]): void {
    this.sent.push(...messages);
  }

  remember(messages: readonly Message[]): void {
    if (this.key !== undefined)
      for (const message of messages) this.ctx.memory.append(this.key, message);
  }

  /** Adds a reply's calls together with their results, also when one of the tools ends the run. */
  async add(exchange: Exchange, work: () => Promise<void>): Promise<void> {
    this.running = exchange;
    await work();
    this.running = undefined;
    const messages = exchange.messages();
    this.tell(...messages);
    this.remember(messages);
  }
}
