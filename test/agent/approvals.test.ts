// What a person is shown is what runs, and an approval may have a deadline.
import { randomUUID } from "node:crypto";
import { agent, Chain, tool } from "batonflow";
import { testClock } from "batonflow/testing";
import { expect, it } from "vitest";
import { z } from "zod";
import { HOMES } from "../support/harness.js";
import { calls, payer, resultsSent, scriptedModel } from "./support.js";

function transfer() {
  const ran = [];
  const input = z.object({
    cents: z.number().transform((euros) => euros * 100),
    to: z.string().default("savings"),
    reference: z.string().default(randomUUID),
  });
  const send = tool({ description: "Sends", input, approval: true, run: (args) => ran.push(args) });
  const model = scriptedModel([calls(["send", { cents: 2 }]), "done"]);
  return { ran, flow: agent("a", { model, tools: { send } }) };
}

it.each(HOMES)("runs with the defaults that were shown, $name", async ({ make }) => {
  const { ran, flow } = transfer();
  const { chain, reopen } = make(flow);
  await chain.execute("x");
  const shown = chain.requests[0].details.arguments;
  expect(shown).toEqual({ cents: 200, to: "savings", reference: expect.any(String) });
  await (await reopen()).resume({ approved: true });
  expect(ran).toEqual([shown]);
});

it("does not transform a field again that an edit left as it was shown", async () => {
  const { ran, flow } = transfer();
  const chain = new Chain(flow);
  await chain.execute("x");
  const edited = { ...chain.requests[0].details.arguments, to: "rent" };
  await chain.resume({ approved: true, arguments: edited });
  expect(ran).toEqual([edited]);
});

it("denies a call at its tool's deadline, or else at its agent's", async () => {
  const [soon, late] = [{ approvalTimeout: "1h" }, {}].map((own) =>
    payer({ approval: true, ...own }),
  );
  const model = scriptedModel([calls(["soon", { amount: 1 }], ["late", { amount: 2 }]), "done"]);
  const tools = { soon: soon.pay, late: late.pay };
  const clock = testClock();
  const chain = new Chain(agent("a", { model, tools, approvalTimeout: "1d" }), { clock });
  await chain.execute("x");
  await clock.advance("1h");
  expect(chain.requests).toMatchObject([{ details: { tool: "late" } }]);
  await clock.advance("23h");
  const denial = { isError: true, result: expect.stringContaining("before its deadline") };
  expect(resultsSent(model)).toMatchObject([denial, denial]);
  expect([...soon.paid, ...late.paid]).toEqual([]);
});
