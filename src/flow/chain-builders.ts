import { type BuilderArguments, ChainBuilder } from "./chain-builder.js";
import type { FanOutOptions } from "./fan-out.js";
import { type Node, toFlow } from "./kit.js";
import { LOOP_OPTION_NAMES, type LoopOptions, loopNode } from "./loop.js";
import { parallelNode } from "./parallel.js";
import { sequentialNode } from "./sequential.js";

/** Runs its nodes in order. A plain-object input and each named step's output go into memory. */
export class SequentialChain extends ChainBuilder<unknown> {
  constructor(...args: BuilderArguments<unknown>) {
    super(args, []);
  }

  /** @internal */
  protected compose(children: readonly unknown[]): Node {
    return sequentialNode(children);
  }
}

/** Runs its nodes side by side and returns an array. It uses memory as `SequentialChain` does. */
export class ParallelChain extends ChainBuilder<FanOutOptions> {
  constructor(...args: BuilderArguments<FanOutOptions>) {
    super(args, ["concurrency"]);
  }

  /** @internal */
  protected compose(children: readonly unknown[], { concurrency, onError }: FanOutOptions): Node {
    return parallelNode(children, { concurrency, onError });
  }
}

// biome-ignore lint/suspicious/noExplicitAny: nodes added at run time have no common type
type LoopChainOptions = LoopOptions<any>;

/** Runs its nodes in order, round after round. It uses memory as `SequentialChain` does. */
export class LoopChain extends ChainBuilder<LoopChainOptions> {
  constructor(...args: BuilderArguments<LoopChainOptions>) {
    super(args, LOOP_OPTION_NAMES);
  }

  /** @internal */
  protected compose(children: readonly unknown[], options: LoopChainOptions): Node {
    const { until, maxIterations, onLimit, times, interval } = options;
    const round = toFlow(sequentialNode(children));
    return loopNode(round, { until, maxIterations, onLimit, times, interval });
  }
}
