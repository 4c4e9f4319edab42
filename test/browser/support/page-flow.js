import { ChainStatus, Runtime, sequential, step } from "batonflow";
import * as z from "zod";

// The page's policy forbids the code generation that zod would otherwise try.
z.config({ jitless: true });

function show(tag, textContent) {
  return document.body.appendChild(Object.assign(document.createElement(tag), { textContent }));
}

const refund = sequential(
  step("approve", async (order, ctx) => {
    await ctx.write(`Checking ${order}`);
    const { approved } = await ctx.ask(`Refund ${order}?`, { approved: z.boolean() });
    return { order, approved };
  }),
  step("pay", async ({ order, approved }, ctx) => {
    await ctx.sleep(5);
    return `${approved ? "Refunded" : "Refused"} ${order}`;
  }),
);

const chain = new Runtime({ flows: { refund } }).chain("refund");
chain.on("message.delta", ({ text }) => show("p", text));
chain.execute(1001).then((status) => {
  show("p", ChainStatus[status]);
  show("button", chain.requests[0].question).onclick = async () => {
    await chain.resume({ approved: "yes" }).catch(({ code }) => show("p", code));
    await chain.resume({ approved: true });
    show("p", await chain.executeForResult(1001));
  };
});
