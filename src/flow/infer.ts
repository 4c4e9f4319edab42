/** What a flow, a function or an object with `run` returns. */
export type OutputOfChild<C> = C extends (...args: never[]) => infer O
  ? Awaited<O>
  : C extends { run: (...args: never[]) => infer O }
    ? Awaited<O>
    : C extends { executeForResult: (...args: never[]) => infer O }
      ? Awaited<O>
      : never;
