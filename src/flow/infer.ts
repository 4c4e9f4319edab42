import type { Context } from "./kit.js";

/** What a flow, a function or an object with `run` returns. */
export type OutputOfChild<C> = C extends (...args: never[]) => infer O
  ? Awaited<O>
  : C extends { run: (...args: never[]) => infer O }
    ? Awaited<O>
    : C extends { executeForResult: (...args: never[]) => infer O }
      ? Awaited<O>
      : never;

/** What a flow, a function or an object with `run` takes. */
export type InputOfChild<C> = C extends (input: infer I, ...rest: never[]) => unknown
  ? I
  : C extends { run: (input: infer I, ...rest: never[]) => unknown }
    ? I
    : unknown;

/** The input that suits every one of the children `C`. */
export type Needs<C> = (C extends unknown ? (input: InputOfChild<C>) => void : never) extends (
  input: infer I,
) => void
  ? I
  : never;

/**
 * A child among siblings. An inline function gets `Given`, and a flow suggests `Own` for when nothing
 * else is known. Any child passes here, since each may need another part of the input: `Needs` checks.
 */
export type Sibling<Given, Own> =
  | ((input: NoInfer<Given>, ctx: Context) => unknown)
  | { run: (input: Own, ...rest: never[]) => unknown }
  | { run: unknown }
  | { executeForResult: unknown }
  | CallableFunction;

/** A record or an array of children, and the union of those children. */
export type Members<Child> = readonly Child[] | Record<string, Child>;
export type MembersOf<R> = R extends readonly unknown[] ? R[number] : R[keyof R];
