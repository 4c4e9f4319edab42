import { FlowError } from "../core/errors.js";
import type { Message } from "../core/message.js";
import { checkName } from "../core/options.js";
import { cancellation, type Node, Stream } from "../engine/index.js";
import { Chain } from "./chain.js";
import { runCaptured } from "./context.js";
import { ENGINE, ENGINE_VERSION, NODE } from "./holder.js";
import { LocalHost } from "./local-host.js";
import { checkChainOptions, type RunOptions } from "./options.js";
import type { Context } from "./types.js";

/** Anything that turns an input into an output, whole or as it streams. */
export interface Runnable<I, O> {
  run: (input: I, options?: RunOptions) => Promise<O>;
  /** Yields text pieces from any depth. Leaving the iterator early cancels the run. */
  runStream: (input: I, options?: RunOptions) => AsyncIterable<Message> & { result: Promise<O> };
}

/** An immutable tree of steps. It holds no run state, so it serves any number of runs at once. */
export interface Flow<I, O> extends Runnable<I, O> {
  /** Inside a step, `flow(input, ctx)` is `ctx.run(flow, input)`. */
  (input: I, ctx: Context): Promise<O>;
  /** A copy under another name, which is its segment in paths. */
  named: (name: string) => Flow<I, O>;
}

const NO_OPTIONS: RunOptions = {};

async function runOn<O>(host: LocalHost, input: unknown, options: RunOptions): Promise<O> {
  try {
    return await new Chain<unknown, O>(host, options).executeForResult(input);
  } finally {
    host.detach();
  }
}

/** An object of the user's that forwards its options to a flow joins the chain it is part of. */
function contextIn(options: RunOptions): Context | undefined {
  return (options as { ctx?: Context }).ctx;
}

/** Makes a node into what users hold. */
export function toFlow<I, O>(node: Node): Flow<I, O> {
  const flow = ((input: I, ctx: Context): Promise<O> => {
    if (typeof ctx?.run === "function") return ctx.run(flow, input);
    const message = "Use flow.run(input), or inside a step, flow(input, ctx).";
    throw new FlowError("INVALID_ARGUMENT", message);
  }) as Flow<I, O>;
  const own = (): Node => node;
  const run: Flow<I, O>["run"] = (input, options = NO_OPTIONS) => {
    try {
      if (options !== NO_OPTIONS) checkChainOptions("run", options);
      const joined = contextIn(options)?.run(flow, input);
      return joined ?? runOn(new LocalHost(own, options), input, options);
    } catch (error) {
      return Promise.reject(error);
    }
  };
  const runStream: Flow<I, O>["runStream"] = (input, options = NO_OPTIONS) => {
    checkChainOptions("runStream", options);
    const ctx = contextIn(options);
    const stream = new Stream(() => host?.send(cancellation("its reader left the stream")));
    const host: LocalHost | undefined = ctx ? undefined : new LocalHost(own, options, stream);
    stream.follow(
      host ? runOn(host, input, options) : runCaptured(ctx as Context, node, input, stream),
    );
    return stream as AsyncIterable<Message> as AsyncIterable<Message> & { result: Promise<O> };
  };
  const named = (name: string): Flow<I, O> =>
    toFlow({ ...node, name: checkName("A flow's name", name) });
  Object.defineProperty(flow, "name", { value: node.name ?? node.kind });
  return Object.assign(flow, { [NODE]: node, [ENGINE]: ENGINE_VERSION, run, runStream, named });
}
