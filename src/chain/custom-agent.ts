import { Message } from "../core/message.js";
import { ignore } from "../core/promises.js";
import { stepOf } from "./context.js";
import type { StepOptions } from "./step-options.js";
import type { Context, CustomAgent, Listener, StepBody } from "./types.js";

/** One listener for each object, so that an agent placed twice does not hear each event twice. */
const listeners = new WeakMap<object, Listener>();

/** The name, body and options of the step that runs an object of the user's. */
export function customStep(
  agent: CustomAgent<unknown, unknown>,
): [name: string | undefined, body: StepBody, options: StepOptions] {
  if (agent.onEvent && !listeners.has(agent)) listeners.set(agent, agent.onEvent.bind(agent));
  const body: StepBody = (input, ctx) => {
    const { modelOptions } = stepOf(ctx).frame.settings;
    const options = { ctx, signal: ctx.signal, context: ctx.context, modelOptions };
    return agent.runStream
      ? relay(agent.runStream(input, options), ctx)
      : agent.run(input, options);
  };
  const options = { parameters: agent.parameters, onEvent: listeners.get(agent) };
  return [agent.name || undefined, body, options];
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
