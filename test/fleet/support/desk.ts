import { type Flow, sequential, step } from "batonflow";
import { installed } from "./command.js";

// The example would otherwise call the model that a developer's environment names.
delete process.env.BATONFLOW_MODEL;
export const desk: Flow<string, { route: string; reply: string }> = (
  await import(installed("examples/support-desk/flow.ts"))
).default;

/** The desk has pauses but no timer of its own, so each ticket first sleeps. */
export const heldDesk = sequential(
  step("hold", async (message: string, ctx) => {
    await ctx.sleep("1s");
    return message;
  }),
  desk,
);

/** The third and fifth wait for an approval, and the last for an order number first. */
export const TICKETS = [
  { message: "How do I reset my password?", reply: /Account, Security/ },
  { message: "Where is order 1003?", reply: /arrives in 2 days/ },
  { message: "Order 1001 came broken.", reply: /refunded \$349|refunded already/ },
  { message: "The milk jug in order 1002 came damaged.", reply: /refunded \$18|refunded already/ },
  { message: "Order 1005 came broken.", reply: /has declined/ },
  { message: "I would like my money back.", reply: /order 1005.*has declined/ },
];

export const ticketOf = (n: number) => TICKETS[n % TICKETS.length] as (typeof TICKETS)[number];

export function answerTo(question: string) {
  if (question.includes("Which order")) return { orderNumber: "1005" };
  return { approved: question.includes("1001") };
}
