import { type FanOutOptions, fanOut, type OnError, type Settled } from "./fan-out.js";
import type { Members, MembersOf, Needs, OutputOfChild, Sibling } from "./infer.js";
import { composite, type Flow, halted, keyedSlots, type Node, type Slot, toFlow } from "./kit.js";

type Outputs<R, E extends OnError> = { -readonly [K in keyof R]: Settled<OutputOfChild<R[K]>, E> };

export function parallelNode(children: object, options: FanOutOptions): Node {
  const isList = Array.isArray(children);
  const slots = keyedSlots("parallel", children);
  const { runAll, absorbsFailures } = fanOut("parallel", options, Infinity);

  const description = {
    kind: "parallel",
    slots,
    visits: "all",
    receivers: slots,
    absorbsFailures,
  } as const;
  return composite(description, async (frame, input) => {
    const outputs = await runAll(frame, slots.length, (index) => ({
      frame: frame.child(slots[index] as Slot),
      input,
    }));
    if (isList || halted(outputs)) return outputs;
    return Object.fromEntries(slots.map(({ label }, index) => [label, outputs[index]]));
  });
}

/**
 * Gives every node the same input. The output has the same keys, or the same order.
 *
 * @example
 * parallel({ policy: checkPolicy, ledger: checkLedger }); // gives { policy, ledger }
 */
export function parallel<const R extends object, Own, Given = Own, E extends OnError = "fail">(
  nodes: R & Members<Sibling<Given, Own>>,
  options: FanOutOptions<E> = {},
): Flow<Given & Needs<MembersOf<R>>, Outputs<R, E>> {
  return toFlow(parallelNode(nodes, options));
}
