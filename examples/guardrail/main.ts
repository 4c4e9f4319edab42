// Two guardrails as middleware: one around model calls, one around tool calls.
//   npx tsx examples/guardrail/main.ts ["your message"]
import { agent, tool } from "batonflow";
import { model } from "batonflow/models";
import { scriptedModel } from "batonflow/testing";
import { z } from "zod";
import { capRefunds, maskCards } from "./guardrails.js";

const name = process.env.BATONFLOW_MODEL;
if (!name) console.log("BATONFLOW_MODEL is not set, so a script stands in for the model.\n");

const script = scriptedModel([
  ({ messages }) => {
    console.log(`The provider would see: ${messages.at(-1)?.text}`);
    return { toolCalls: [{ name: "refund", arguments: { amount: 900 } }] };
  },
  "I cannot refund that much myself, so I have passed it on to a colleague.",
]);

const refund = tool({
  description: "Refunds an amount to the customer's card",
  input: z.object({ amount: z.number().positive() }),
  run: ({ amount }) => `Refunded ${amount}.`,
});

const clerk = agent("clerk", {
  model: name ? model(name) : script,
  instructions: "You handle refunds for a shop. Be brief.",
  tools: { refund },
});

const reply = await clerk.run(process.argv[2] ?? "Refund 900 to my card 4242 4242 4242 4242.", {
  middleware: [maskCards, capRefunds(500)],
  onEvent(event) {
    if (event.type === "tool.result") console.log(`The result of ${event.name}: ${event.result}`);
  },
});
console.log(`The reply: ${reply.text}`);
