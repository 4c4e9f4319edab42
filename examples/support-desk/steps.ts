import { step } from "batonflow";
import { z } from "zod";
import { recordRefund, refundOf } from "./ledger.js";
import { dollars, type Order, orderIn } from "./orders.js";

export type Route = "help" | "order" | "refund" | "general";

/** What the desk has found out or done. The reply may say this and nothing more. */
export interface Finding {
  route: Route;
  facts: string;
}

/** An order, and why it is not to be refunded, if there is a reason. */
export interface Verdict {
  order: Order;
  refusal?: string;
}

const RETURN_DAYS = 30;
/** Refunds above this need a person's approval. */
const APPROVAL_LIMIT = 100;
const ALREADY_REFUNDED = "it has been refunded already";

const ARTICLES: [topic: RegExp, advice: string][] = [
  [/\b(password|passcode|pin|log ?in)\b/i, "You can reset your sign-in under Account, Security."],
  [/\b(address|name|details)\b/i, "You can change your details under Account, Profile."],
  [/\b(card|pay|payment)\b/i, "You can manage your cards under Account, Payments."],
];

export const findArticle = step("find-article", (message: string): Finding => {
  const advice = ARTICLES.find(([topic]) => topic.test(message))?.[1];
  return { route: "help", facts: advice ?? "Our guides are under Help in your account." };
});

export const handOver = step("hand-over", (_: string): Finding => {
  return { route: "general", facts: "We have your message, and a colleague will read it." };
});

export const findOrder = step("find-order", async (message: string, ctx) => {
  let order = orderIn(message);
  let question = "Which order is this about?";
  while (!order) {
    const { orderNumber } = await ctx.ask(question, {
      orderNumber: z.string().describe("four digits, such as 1001"),
    });
    order = orderIn(orderNumber);
    question = `There is no order ${JSON.stringify(orderNumber)}. Which order is this about?`;
  }
  return order;
});

export const track = step("track", ({ id, item, arrivesInDays }: Order): Finding => {
  const state = arrivesInDays === undefined ? "was delivered" : `arrives in ${arrivesInDays} days`;
  return { route: "order", facts: `Order ${id}, your ${item}, ${state}.` };
});

export const checkPolicy = step("check-policy", (order: Order): Verdict => {
  if (order.deliveredDaysAgo === undefined) return { order, refusal: "it is still on its way" };
  if (order.deliveredDaysAgo <= RETURN_DAYS) return { order };
  return { order, refusal: `it was delivered more than ${RETURN_DAYS} days ago` };
});

export const checkLedger = step("check-ledger", (order: Order): Verdict => {
  return refundOf(order.id) ? { order, refusal: ALREADY_REFUNDED } : { order };
});

export const approve = step(
  "approve",
  async (checks: { policy: Verdict; ledger: Verdict }, ctx): Promise<Verdict> => {
    const { order } = checks.policy;
    const refusal = checks.ledger.refusal ?? checks.policy.refusal;
    if (refusal || order.total <= APPROVAL_LIMIT) return { order, refusal };
    const question = `Refund ${dollars(order.total)} for order ${order.id} (${order.item})?`;
    const { approved } = await ctx.ask(question, { approved: z.boolean() });
    return approved ? { order } : { order, refusal: "our team has declined the request" };
  },
);

export const pay = step("pay", async ({ order, refusal }: Verdict, ctx): Promise<Finding> => {
  const refuse = (why: string): Finding => {
    return { route: "refund", facts: `We cannot refund order ${order.id}, because ${why}.` };
  };
  if (refusal) return refuse(refusal);
  const key = ctx.idempotencyKey;
  const entry = await recordRefund({
    order: order.id,
    amount: order.total,
    key,
    chain: ctx.chainId,
  });
  // Another ticket for this order may have been paid while this one waited for its approval.
  if (entry.key !== key) return refuse(ALREADY_REFUNDED);
  const facts = `We have refunded ${dollars(order.total)} for order ${order.id}, your ${order.item}.`;
  return { route: "refund", facts };
});
