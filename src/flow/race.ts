import { FlowError } from "../core/errors.js";
import type { Members, MembersOf, Needs, OutputOfChild, Sibling } from "./infer.js";
import { composite, type Flow, Group, keyedSlots, type Task, toFlow } from "./kit.js";

/** For a record, a member's key with its output. For an array, its index. */
type Winner<R> = R extends readonly unknown[]
  ? { key: number; value: OutputOfChild<R[number]> }
  : { [K in keyof R]: { key: K extends number ? `${K}` : K; value: OutputOfChild<R[K]> } }[keyof R];

interface Member extends Task {
  readonly key: string | number;
  readonly arrival: number;
}

/** How long members that were woken while no process ran the chain get, to go on one at a time. */
const CATCH_UP_MS = 1000;

/**
 * Gives every member the input, and returns `{ key, value }` of the first to finish. The others are
 * aborted, and their questions withdrawn. A member that fails first fails the race.
 *
 * @example
 * race({
 *   shipped: step("courier", (_, ctx) => ctx.waitFor("shipped")),
 *   late: step("late", (_, ctx) => ctx.sleep("3 days")),
 * });
 */
export function race<const R extends object, Own, Given = Own>(
  members: R & Members<Sibling<Given, Own>>,
): Flow<Given & Needs<MembersOf<R>>, Winner<R>>;
export function race(members: object, ...more: unknown[]): Flow<unknown, unknown> {
  if (more.length > 0)
    throw new FlowError("INVALID_FLOW", "race takes one record or array, and no options.");
  const slots = keyedSlots("race", members);
  if (slots.length === 0) throw new FlowError("INVALID_FLOW", "race needs at least one member.");

  return toFlow(
    composite({ kind: "race", slots, receivers: slots }, async (frame, input) => {
      if (frame.value) return frame.value;
      const tasks = slots.map((slot, index): Member => {
        const child = frame.child(slot);
        const key = Array.isArray(members) ? index : slot.label;
        return { frame: child, input, key, arrival: child.firstArrival() ?? Number.MAX_VALUE };
      });
      // A wake-up that came before a deadline must win, even if both are found at the same resume.
      const isCatchingUp = tasks.filter(({ arrival }) => arrival < Number.MAX_VALUE).length > 1;
      const group = new Group<Member>(frame, {
        concurrency: isCatchingUp ? 1 : Infinity,
        abandons: true,
        onEnd({ key }, value) {
          frame.carry({ key, value });
          group.finish();
        },
      });
      for (const task of tasks.sort((a, b) => a.arrival - b.arrival)) group.add(task);
      const timer = isCatchingUp
        ? setTimeout(() => group.setConcurrency(Infinity), CATCH_UP_MS)
        : 0;
      const halt = await group.run();
      clearTimeout(timer);
      return halt ?? frame.value;
    }),
  );
}
