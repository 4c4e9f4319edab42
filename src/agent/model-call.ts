import { backoff } from "../core/backoff.js";
import { toMilliseconds } from "../core/duration.js";
import { FlowError } from "../core/errors.js";
import { Message } from "../core/message.js";
import { type ModelOptions, mergeModelOptions } from "../core/model-options.js";
import { describeType } from "../core/plain.js";
import { toFlow } from "../engine/flow.js";
import { attemptOf, type Context } from "../engine/step/context.js";
import { type RetryOptions, stepNode } from "../engine/step/spec.js";
import type { LanguageModel } from "./language-model.js";
import { ModelError } from "./model-error.js";
import { defineSchema } from "./schemas.js";
import { streamReply } from "./stream-reply.js";
import { shorten } from "./text.js";
import type { ModelRequest } from "./wire.js";

/** How an agent reaches its models. */
export interface ModelAccess {
  /** The first, then its fallbacks. */
  readonly models: readonly LanguageModel[];
  readonly modelOptions: ModelOptions | undefined;
  readonly retry: RetryOptions | undefined;
  readonly stallTimeout: number;
}

interface Call extends Pick<ModelRequest, "messages" | "tools" | "outputSchema"> {
  /** The reply is data for the program: it is not streamed, and is useless unless it is whole. */
  readonly silent: boolean;
}

const FIRST_DELAY_MS = 500;
/** A retry holds its process while it waits, so a longer wait is left to a fallback or a person. */
const LONGEST_RETRY_AFTER_MS = 300_000;

/** Gives each model its tries, then moves to the next. */
class Tries {
  private index = 0;
  private failures = 0;

  constructor(private readonly access: ModelAccess) {}

  get model(): LanguageModel {
    return this.access.models[this.index] as LanguageModel;
  }

  goOn(error: unknown): boolean {
    const { attempts = 3, when } = this.access.retry ?? {};
    const fault = error instanceof ModelError ? error : undefined;
    const canWait = (fault?.retryAfter ?? 0) <= LONGEST_RETRY_AFTER_MS;
    if (++this.failures < attempts && canWait && (when ? when(error) : fault?.transient))
      return true;
    if (!fault || this.index + 1 === this.access.models.length) return false;
    this.index++;
    this.failures = 0;
    return true;
  }

  delay(error: unknown): number {
    if (this.failures === 0) return 0;
    const { delay = FIRST_DELAY_MS } = this.access.retry ?? {};
    const asked = error instanceof ModelError ? (error.retryAfter ?? 0) : 0;
    if (typeof delay === "function") {
      return Math.max(asked, toMilliseconds(delay(this.failures, error), "retry.delay"));
    }
    return Math.max(asked, backoff(toMilliseconds(delay), this.failures));
  }
}

const givenUp = new WeakSet<object>();

/** Whether this is the failure of a model call, which has had its own tries. */
export function isModelFailure(error: unknown): boolean {
  return givenUp.has(Object(error));
}

function checkWhole({ finishReason, text }: Message): void {
  if (finishReason === "length") {
    const message = "The model's reply was cut by the token limit. Raise maxOutputTokens.";
    throw new FlowError("INVALID_OUTPUT", message);
  }
  if (finishReason === "refusal") {
    const words = text === "" ? "." : `: ${shorten(text, 300)}`;
    throw new FlowError("INVALID_OUTPUT", `The model refused to answer${words}`);
  }
}

/** Asks the model for one reply, as a recorded child of the step that `ctx` belongs to. */
export async function callModel(ctx: Context, access: ModelAccess, call: Call): Promise<Message> {
  const { silent, ...content } = call;
  const { settings } = attemptOf(ctx).execution;
  const modelOptions = mergeModelOptions(access.modelOptions, settings.modelOptions);
  const tries = new Tries(access);

  const body = async (request: ModelRequest, own: Context): Promise<Message> => {
    if (!Array.isArray(request?.messages) || !request.model) {
      const message =
        "A middleware must give a model call a whole request: next({ ...call.input, messages }).";
      throw new FlowError("INVALID_FLOW", message);
    }
    const options = { silent, stallTimeout: access.stallTimeout };
    const { parts, finishReason } = await streamReply(attemptOf(own), request, options);
    // The engine announces only a message that has no author yet.
    const path = silent ? ctx.path : undefined;
    const reply = new Message("assistant", parts, { finishReason, path });
    if (silent) checkWhole(reply);
    return reply;
  };
  // The request is supplied as the step starts and is not its recorded input. So it is not stored
  // again for each turn, and a finished call stands even if the instructions or history changed.
  const input = defineSchema<ModelRequest>({}, () => ({
    value: { ...content, model: tries.model, modelOptions },
  }));
  const retry: RetryOptions = {
    attempts: Infinity,
    when: (error) => tries.goOn(error),
    delay: (_, error) => tries.delay(error),
  };
  const node = stepNode("model", body, { input, retry }, { kind: "model", speaksForParent: true });

  let reply: unknown;
  try {
    reply = await ctx.run(toFlow(node), undefined);
  } catch (error) {
    givenUp.add(Object(error));
    throw error;
  }
  if (reply instanceof Message) return reply;
  if (typeof reply === "string") return new Message("assistant", reply);
  throw new FlowError(
    "INVALID_FLOW",
    `A middleware returned ${describeType(reply)} for a model call. Return a Message, or what next() gave.`,
  );
}
