import { setTimeout as delay } from "node:timers/promises";
import { forEach, loop, parallel, sequential, step } from "batonflow";
import { z } from "zod";

/** A step that tells `context.note` of its effect. `context.at[name]` is what befalls its process. */
function effect(name, options = {}, then = (input) => input) {
  return step(name, options, async (input, ctx) => {
    ctx.context.note({ effect: ctx.path, key: ctx.idempotencyKey });
    await ctx.context.at?.[name]?.();
    ctx.memory.append("done", ctx.path);
    return then(input, ctx);
  });
}

const approve = step("approve", async (_, ctx) => {
  const { amount } = await ctx.ask(`Round ${ctx.iteration}?`, { amount: z.number() });
  return amount;
});

const poll = loop((round) => delay(1, round), { maxIterations: Infinity });

async function poison(ctx) {
  await delay(50);
  ctx.context.note({ effect: ctx.path });
  ctx.context.at.poison?.();
}

export const flows = {
  refund: sequential(effect("find"), approve, effect("pay"), effect("mail")),
  job: sequential(effect("first"), effect("second"), effect("third"), approve),
  charge: sequential(effect("first"), effect("charge", { atMostOnce: true }), effect("third")),
  /** `poison` runs beside a step that keeps making progress. */
  polled: parallel([poll, step("poison", (_, ctx) => poison(ctx))]),
  polledOnce: (_, ctx) => Promise.all([ctx.run(poll, 0), ctx.once("poison", poison)]),
  /** Takes long enough to be in flight when a neighbour kills the process. */
  healthy: effect("healthy", {}, () => delay(300)),
  poisoned: sequential(() => delay(50), effect("poison")),
  /** Goes round until its process is told to finish. Each round adds its answer and 2 to the total. */
  ledger: loop(
    sequential(
      parallel({
        total: effect("carry"),
        amount: sequential(approve, effect("book")),
        fees: sequential(() => [1, 1], forEach(effect("fee"))),
      }),
      effect("add", {}, ({ total, amount, fees }) => total + amount + fees[0] + fees[1]),
    ),
    { until: (_, ctx) => ctx.context.finish, maxIterations: Infinity },
  ),
  /** Stores 50 KB in each of 40 rounds. */
  hoard: loop(
    effect("keep", {}, (count, ctx) => {
      ctx.memory.append("pages", `${count}`.padEnd(50_000, "x"));
      return count + 1;
    }),
    { times: 40 },
  ),
};
