import { type StepBody, type StepOptions, stepNode } from "../chain/index.js";
import { checkName } from "../core/options.js";
import type { Fields, InputOf, OutputOf, Schema, ValuesOf } from "../core/schema.js";
import { type Context, type Flow, toFlow } from "./kit.js";

type Body<I, O, P extends Fields> = (input: I, ctx: Context<ValuesOf<P>>) => O | PromiseLike<O>;
type Checked<Out, O> = Out extends Schema ? OutputOf<Out> : O;
type Options<P extends Fields, Out, Undone, Without extends string = never> = Omit<
  StepOptions<P>,
  "output" | "undo" | Without
> & { output?: Out; undo?: (output: Checked<Out, Undone>, ctx: Context) => unknown };
/** TypeScript reads `undo` before the function, so typing it by that would lose the step's output type. */
// biome-ignore lint/suspicious/noExplicitAny: an undo that declares its parameter is checked
type Unchecked = any;
type None = Record<never, never>;

/** A named function in a flow. Name the steps of any flow whose chains must survive a deploy. */
export function step<I, O>(
  name: string,
  fn: (input: I, ctx: Context) => O | PromiseLike<O>,
): Flow<I, O>;
export function step<
  In extends Schema,
  O extends Undone,
  P extends Fields = None,
  Out extends Schema | undefined = undefined,
  Undone = Unchecked,
>(
  name: string,
  options: Options<P, Out, Undone, "input"> & { input: In },
  fn: Body<OutputOf<In>, O, P>,
): Flow<InputOf<In>, Checked<Out, O>>;
export function step<
  I,
  O extends Undone,
  P extends Fields = None,
  Out extends Schema | undefined = undefined,
  Undone = Unchecked,
>(name: string, options: Options<P, Out, Undone>, fn: Body<I, O, P>): Flow<I, Checked<Out, O>>;
export function step(
  name: string,
  second: StepOptions | StepBody,
  fn?: StepBody,
): Flow<unknown, unknown> {
  checkName("The first argument of step, its name,", name);
  if (fn === undefined) return toFlow(stepNode(name, second as StepBody));
  return toFlow(stepNode(name, fn, second as StepOptions));
}
