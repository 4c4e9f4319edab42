// Thirty steps, of which only the first has a type annotation.
import { branch, forEach, loop, parallel, sequential, step } from "batonflow";
import { z } from "zod";

const read = sequential(
  step("trim", (text: string) => text.trim()),
  step("split", (text) => text.split("\n")),
  forEach(
    sequential(
      step("cells", (line) => line.split(",")),
      step("item", ([name = "", price = "0"]) => ({ name, price: Number(price) })),
      step("tax", (item) => ({ ...item, tax: item.price * 0.2 })),
    ),
  ),
  step("keep", (items) => items.filter((item) => item.price > 0)),
  parallel({
    total: (items) => items.reduce((sum, item) => sum + item.price + item.tax, 0),
    names: (items) => items.map((item) => item.name),
    count: (items) => items.length,
  }),
  step("order", ({ total, names, count }) => ({ total, title: `${count}: ${names.join(", ")}` })),
);

export const flow = sequential(
  read,
  step("round", (order) => ({ ...order, total: Math.round(order.total) })),
  step("approve", async (order, ctx) => ({
    ...order,
    ...(await ctx.ask(`Refund ${order.total}?`, { approved: z.boolean() })),
  })),
  branch((order) => (order.approved ? (order.total > 100 ? "large" : "small") : "refused"), {
    large: sequential(
      step("halve", (order) => order.total / 2),
      step("twice", (half) => [half, half]),
      step("plan", (parts) => `Paid in ${parts.length} parts`),
    ),
    small: (order) => `Paid ${order.total}`,
    refused: (order) => `Refused ${order.title}`,
  }),
  step("draft", (text) => ({ text, score: 0 })),
  loop(
    sequential(
      step("write", (draft) => ({ ...draft, edited: true })),
      step("check", (draft) => ({ ...draft, length: draft.text.length })),
      step("score", ({ text, score, length }) => ({ text, score: score + length })),
    ),
    { until: (draft) => draft.score > 50 },
  ),
  parallel([(draft) => draft.text, (draft) => draft.score]),
  sequential(
    step("join", ([text, score]) => ({ text, score })),
    step("sign", (reply) => ({ ...reply, signed: true })),
    step("stamp", (reply) => ({ ...reply, at: new Date() })),
    step("format", (reply) => `${reply.at.toISOString()} ${reply.text}`),
    step("measure", (line) => ({ line, length: line.length })),
  ),
);

export const result: Promise<{ line: string; length: number }> = flow.run("mug,12");

// @ts-expect-error The input is text, so the types did not collapse to `any`.
flow.run(12);
