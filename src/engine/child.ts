import { FlowError } from "../core/errors.js";
import { Message } from "../core/message.js";
import type { ModelOptions } from "../core/model-options.js";
import { describeType } from "../core/plain.js";
import { ignore } from "../core/promises.js";
import type { Fields } from "../core/schema.js";
import type { Listener } from "./chain/listeners.js";
import { NODE, type Node } from "./node.js";
import { attemptOf, type Context } from "./step/context.js";
import { type StepBody, type StepRole, stepNode } from "./step/spec.js";

/** What an object of your own receives as the second argument of `run`. */
export interface CustomAgentOptions {
  ctx: Context;
  signal: AbortSignal;
  // biome-ignore lint/suspicious/noExplicitAny: the same value as ctx.context
  context: any;
  modelOptions: ModelOptions | undefined;
}

/** Any object with a `run` method is an agent. Its other members act as step options. */
export interface CustomAgent<I, O> {
  run: (input: I, options: CustomAgentOptions) => O | PromiseLike<O>;
  /** Used in place of `run`. Without a `result`, the output is the pieces as one Message. */
  runStream?: (input: I, options: CustomAgentOptions) => AsyncIterable<Message | string>;
  readonly name?: string;
  readonly parameters?: Fields;
  onEvent?: Listener;
}

/** What can stand in a flow: a function `(input, ctx)`, another flow, or an object with `run`. */
export type Child<I, O> =
  | ((input: I, ctx: Context) => O | Promise<O>)
  | CustomAgent<I, O>
  | { readonly [NODE]: object; executeForResult: (input: I) => Promise<O> };

// biome-ignore lint/suspicious/noExplicitAny: for lists whose members have no common type
export type AnyChild = Child<any, any>;

/** A bare function takes `name`, if the constructor has one for it, and never its own. */
export function toNode(child: unknown, owner: string, name?: string): Node {
  const node = (child as { [NODE]?: Node } | null | undefined)?.[NODE];
  if (node) return node;
  const role: StepRole = { anonymous: name !== undefined };
  if (typeof child === "function") return stepNode(name, child as StepBody, undefined, role);
  const agent = child as CustomAgent<unknown, unknown> | null | undefined;
  if (typeof agent?.run === "function") return customNode(agent);
  throw new FlowError(
    "INVALID_FLOW",
    `${owner} takes a flow, a function or an object with a run method, not ${describeType(child)}.`,
  );
}

/** One listener for each object, so that an agent placed twice does not hear each event twice. */
const listeners = new WeakMap<object, Listener>();

function customNode(agent: CustomAgent<unknown, unknown>): Node {
  if (agent.onEvent && !listeners.has(agent)) listeners.set(agent, agent.onEvent.bind(agent));
  const body: StepBody = (input, ctx) => {
    const { modelOptions } = attemptOf(ctx).execution.settings;
    const options = { ctx, signal: ctx.signal, context: ctx.context, modelOptions };
    return agent.runStream
      ? relay(agent.runStream(input, options), ctx)
      : agent.run(input, options);
  };
  const options = { parameters: agent.parameters, onEvent: listeners.get(agent) };
  return stepNode(agent.name || undefined, body, options);
}

async function relay(
  stream: AsyncIterable<Message | string> & { result?: PromiseLike<unknown> },
  ctx: Context,
): Promise<unknown> {
  const result = stream.result && Promise.resolve(stream.result);
  result?.catch(ignore);
  let whole = "";
  for await (const piece of stream) {
    ctx.signal.throwIfAborted();
    const text = typeof piece === "string" ? piece : piece.text;
    if (!result) whole += text;
    await ctx.write(text);
  }
  return result ?? new Message("assistant", whole);
}
