import { sequential, step } from "batonflow";
import { z } from "zod";

export default sequential(
  step("find", (order: string) => ({ order, total: 12 })),
  step("approve", async ({ order, total }, ctx) => {
    const { approved } = await ctx.ask(`Refund ${total}?`, { approved: z.boolean() });
    return approved ? `Refunded ${order}` : `Refused ${order}`;
  }),
);
