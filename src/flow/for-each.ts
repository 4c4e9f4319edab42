import { FlowError } from "../core/errors.js";
import { describeType } from "../core/plain.js";
import { type FanOutOptions, fanOut, type OnError, type Settled } from "./fan-out.js";
import {
  type Child,
  composite,
  type Flow,
  numberedSlots,
  type Slot,
  toFlow,
  toNode,
} from "./kit.js";

/**
 * Runs `body` on each item of the input, eight at a time by default. Outputs keep their order.
 *
 * @example
 * forEach(summarize, { concurrency: 4 }).run(pages);
 */
export function forEach<I, O, E extends OnError = "fail">(
  body: Child<I, O>,
  options: FanOutOptions<E> = {},
): Flow<readonly I[], Settled<O, E>[]> {
  const { runAll, absorbsFailures } = fanOut("forEach", options, 8);
  const slots = numberedSlots([toNode(body, "forEach")]);

  const description = {
    kind: "forEach",
    slots,
    visits: "items",
    receivers: slots,
    absorbsFailures,
  } as const;
  return toFlow(
    composite(description, async (frame, items) => {
      if (!Array.isArray(items)) {
        const message = `"${frame.path}" needs an array as its input, but got ${describeType(items)}.`;
        throw new FlowError("INVALID_INPUT", message);
      }
      return runAll(frame, items.length, (index) => ({
        frame: frame.child(slots[0] as Slot, `${index}/`),
        input: items[index],
      }));
    }),
  );
}
