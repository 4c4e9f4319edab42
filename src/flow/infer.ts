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
