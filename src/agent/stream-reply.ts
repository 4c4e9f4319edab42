import { FlowError } from "../core/errors.js";
import { ignore } from "../core/promises.js";
import type { Attempt } from "../engine/step/attempt.js";
import { writePiece } from "../engine/step/context.js";
import { checkBudget, spend } from "../engine/step/spend.js";
import { nameOf, traitsOf } from "./language-model.js";
import { ModelError } from "./model-error.js";
import { ReplyDraft, type StreamPart } from "./reply-draft.js";
import { type ModelRequest, toCallOptions } from "./wire.js";

interface StreamOptions {
  /** The reply is data for the program, so readers do not get its pieces. */
  silent: boolean;
  stallTimeout: number;
}

/** Ends a wait for the model on an abort or a long silence, even if the model ignores its signal. */
class Watchdog {
  private readonly controller = new AbortController();
  readonly signal = this.controller.signal;
  /** Unset while the time is not the model's, as when a slow reader holds the stream back. */
  private waitingSince: number | undefined;
  private interrupt: (reason: unknown) => void = ignore;
  private stopTimer = ignore;

  constructor(
    private readonly attempt: Attempt,
    private readonly patience: number,
  ) {
    attempt.signal.addEventListener("abort", () => this.stop(attempt.signal.reason));
    this.check();
  }

  wait<T>(work: PromiseLike<T>): Promise<T> {
    this.waitingSince = this.attempt.execution.clock.now();
    return new Promise<T>((resolve, reject) => {
      this.interrupt = reject;
      if (this.signal.aborted) reject(this.signal.reason);
      work.then((value) => {
        this.waitingSince = undefined;
        resolve(value);
      }, reject);
    });
  }

  /** Also closes the connection, if it is still open. */
  stop(reason?: unknown): void {
    this.stopTimer();
    this.interrupt(reason);
    this.controller.abort(reason);
  }

  private check(): void {
    const { clock } = this.attempt.execution;
    const deadline = (this.waitingSince ?? clock.now()) + this.patience;
    if (clock.now() < deadline) {
      this.stopTimer = clock.at(deadline, () => this.check());
      return;
    }
    const message = `it stalled, sending nothing for ${this.patience} ms, which is the stallTimeout`;
    this.stop(new ModelError(message, { transient: true }));
  }
}

async function read(
  attempt: Attempt,
  request: ModelRequest,
  draft: ReplyDraft,
  { silent, stallTimeout }: StreamOptions,
): Promise<void> {
  const watchdog = new Watchdog(attempt, stallTimeout);
  let reader: ReadableStreamDefaultReader<StreamPart> | undefined;
  try {
    const answer = request.model.doStream(toCallOptions(request, watchdog.signal));
    reader = (await watchdog.wait(Promise.resolve(answer))).stream.getReader();
    for (;;) {
      const { done, value } = await watchdog.wait(reader.read());
      if (done) return;
      const pieces = draft.take(value);
      if (!silent) for (const { text, type } of pieces) await writePiece(attempt, text, type);
    }
  } catch (thrown) {
    throw thrown instanceof FlowError ? thrown : ModelError.from(thrown, reader !== undefined);
  } finally {
    reader?.cancel().catch(ignore);
    watchdog.stop();
  }
}

/** One request to one model, within its limits and the chain's budget. */
export async function streamReply(
  attempt: Attempt,
  request: ModelRequest,
  options: StreamOptions,
): Promise<ReturnType<ReplyDraft["complete"]>> {
  const name = nameOf(request.model);
  const { price, admit, secrets } = traitsOf(request.model);
  if (attempt.execution.budget?.cost !== undefined && !price) {
    throw new FlowError(
      "MODEL_CONFIG",
      `The chain has a cost budget, but model "${name}" has no price to count against it. ` +
        "Give it one: model(..., { price: { input, output } }), per million tokens.",
    );
  }
  checkBudget(attempt);
  const release = await admit?.(attempt.signal, attempt.execution.clock);
  const draft = new ReplyDraft();
  try {
    attempt.signal.throwIfAborted();
    // Others may have spent the rest while this call waited for its turn.
    checkBudget(attempt);
    await read(attempt, request, draft, options);
    const reply = draft.complete();
    spend(attempt, name, draft.usage(price));
    return reply;
  } catch (thrown) {
    if (draft.isBegun) spend(attempt, name, draft.usage(price));
    if (!(thrown instanceof ModelError)) throw thrown;
    const headers = Object.values(request.modelOptions.headers ?? {});
    throw thrown.describe(name, [...(secrets?.() ?? []), ...headers]);
  } finally {
    release?.();
  }
}
