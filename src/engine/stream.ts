import { Message } from "../core/message.js";
import { type Deferred, deferred, ignore } from "../core/promises.js";

/** Pieces held for a reader before writers are asked to wait. */
const HIGH_WATER = 256;
/** Past this, a writer that does not wait has its pieces joined, so that they cost only their text. */
const JOIN_ABOVE = 4096;

const DONE: IteratorResult<Message> = { done: true, value: undefined };

/** The messages of one run on their way to a reader, with backpressure. */
export class Stream implements AsyncIterableIterator<Message> {
  private queue: Message[] = [];
  private head = 0;
  /** Where in the queue each reply's latest joinable piece is. */
  private readonly joinable = new Map<string, number>();
  private readonly readers: ((
    result: Promise<IteratorResult<Message>> | IteratorResult<Message>,
  ) => void)[] = [];
  private room: Deferred | undefined;
  private hasReader = false;
  private wantsResult = false;
  private released = false;
  private left = false;
  private ending: { error?: unknown } | undefined;
  private outcome: Promise<unknown> = Promise.resolve();

  constructor(private readonly cancel: () => void) {}

  follow(outcome: Promise<unknown>): void {
    this.outcome = outcome;
    outcome.then(
      () => this.end({}),
      (error) => this.end({ error }),
    );
  }

  get result(): Promise<unknown> {
    this.wantsResult = true;
    // A caller who only awaits the result would wait for ever behind a full queue.
    if (!this.hasReader) this.makeRoom();
    return this.outcome;
  }

  /** A promise while the reader is behind. */
  get backlog(): Promise<void> | undefined {
    if (this.queue.length - this.head < HIGH_WATER) return undefined;
    if (this.released || (this.wantsResult && !this.hasReader)) return undefined;
    this.room ??= deferred();
    return this.room.promise;
  }

  push(message: Message, isPiece: boolean): void {
    if (this.left || this.ending) return;
    if (this.readers.length > 0)
      return void this.readers.shift()?.({ done: false, value: message });
    if (!isPiece || this.queue.length - this.head < JOIN_ABOVE || !this.join(message)) {
      this.queue.push(message);
    }
  }

  /** Stops holding writers back. */
  release(): void {
    this.released = true;
    this.makeRoom();
  }

  [Symbol.asyncIterator](): this {
    this.hasReader = true;
    return this;
  }

  next(): Promise<IteratorResult<Message>> {
    const value = this.queue[this.head];
    if (!value) {
      if (this.ending || this.left) return this.last();
      return new Promise((resolve) => this.readers.push(resolve));
    }
    this.head++;
    if (this.head * 2 >= this.queue.length && this.head >= HIGH_WATER / 2) {
      this.queue = this.queue.slice(this.head);
      this.head = 0;
      this.joinable.clear();
    }
    if (this.room && this.queue.length - this.head <= HIGH_WATER / 2) this.makeRoom();
    return Promise.resolve({ done: false, value });
  }

  /** Leaving early cancels the run, and waits for its steps to stop. */
  async return(): Promise<IteratorResult<Message>> {
    this.left = true;
    this.queue = [];
    if (!this.ending) this.cancel();
    await this.outcome.catch(ignore);
    return DONE;
  }

  private join(piece: Message): boolean {
    const index = this.joinable.get(piece.id) ?? -1;
    const earlier = index >= this.head ? this.queue[index]?.parts[0] : undefined;
    const part = piece.parts[0];
    if (earlier && part && "text" in earlier && "text" in part && earlier.type === part.type) {
      const parts = [{ type: part.type, text: earlier.text + part.text }];
      this.queue[index] = new Message(piece.role, parts, piece);
      return true;
    }
    this.joinable.set(piece.id, this.queue.length);
    return false;
  }

  private makeRoom(): void {
    this.room?.resolve();
    this.room = undefined;
  }

  private end(ending: { error?: unknown }): void {
    this.ending = ending;
    this.release();
    for (const reader of this.readers.splice(0)) reader(this.last());
  }

  private last(): Promise<IteratorResult<Message>> {
    const ending = this.ending;
    if (this.left || !ending || !("error" in ending)) return Promise.resolve(DONE);
    this.left = true;
    return Promise.reject(ending.error);
  }
}
