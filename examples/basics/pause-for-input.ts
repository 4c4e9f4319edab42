// A step needs a value that memory lacks, so the chain pauses and a listener asks for it.
// Run it with: npx tsx examples/basics/pause-for-input.ts
import { createInterface } from "node:readline";
import { SequentialChain, step } from "batonflow";
import { z } from "zod";

const chain = new SequentialChain(
  step("greeting", () => "Welcome"),
  step("badge", { parameters: { guest: z.string() } }, (greeting: string, ctx) => {
    return `${greeting}, ${ctx.parameters.guest}!`;
  }),
);

const keyboard = createInterface({ input: process.stdin });
const lines = keyboard[Symbol.asyncIterator]();

chain.onInput(async (paused, parameters) => {
  const answer: Record<string, string> = {};
  for (const { name } of parameters) {
    console.log(`Type a value for "${name}":`);
    answer[name] = (await lines.next()).value ?? "";
  }
  await paused.resume(answer);
});

await chain.execute({});
keyboard.close();

for (const [key, value] of Object.entries(chain.memory.getAll())) console.log(`${key} = ${value}`);
