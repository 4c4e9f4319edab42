import { FlowError } from "../core/errors.js";
import { describeType } from "../core/plain.js";
import { type Child, toNode } from "../engine/child.js";
import { type Flow, toFlow } from "../engine/flow.js";
import { composite, labelOf } from "../engine/node.js";
import { type FanOutOptions, fanOut, type OnError, type Settled } from "./fan-out.js";

/** Runs `body` on each item of the input, eight at a time by default. Outputs keep their order. */
export function forEach<I, O, E extends OnError = "fail">(
  body: Child<I, O>,
  options: FanOutOptions<E> = {},
): Flow<readonly I[], Settled<O, E>[]> {
  const runAll = fanOut("forEach", options, 8);
  const node = toNode(body, "forEach");
  const key = labelOf(node);

  return toFlow(
    composite(
      { kind: "forEach", slots: [{ key, node }], visits: "items" },
      async (frame, items) => {
        if (!Array.isArray(items)) {
          const message = `"${frame.path}" needs an array as its input, but got ${describeType(items)}.`;
          throw new FlowError("INVALID_INPUT", message);
        }
        return runAll(frame, items.length, (index) => ({
          key: `${index}/${key}`,
          node,
          input: items[index],
        }));
      },
    ),
  );
}
