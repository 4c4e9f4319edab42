import { z } from "zod";
import * as flows from "../../dist/index.js";
import { sqlite } from "../../dist/stores/sqlite/index.js";
import { ROUTES, range } from "../workloads.js";

const { ChainStatus, forEach, Runtime, sequential, step } = flows;
const addOne = async (n) => n + 1;
const steps = (size) => sequential(range(size).map((index) => step(`s${index}`, addOne)));

export const sequence = (size) => steps(size).run;

export const loop = (size) =>
  flows.loop(step("add", addOne), { until: (n) => n >= size, maxIterations: size }).run;

export const fanOut = (size) => forEach(step("add", addOne), { concurrency: size }).run;

export function branch() {
  const runners = Object.fromEntries(ROUTES.map((key, k) => [key, async (n) => n + k]));
  return flows.branch((n) => ROUTES[n], runners).run;
}

export function storedSequence(size, { file }) {
  const runtime = new Runtime({ flows: { flow: steps(size) }, store: sqlite(file) });
  return (n) => runtime.chain("flow").executeForResult(n);
}

export function pauseAndResume(_, { file }) {
  const fields = { amount: z.number() };
  const ask = step("ask", async (n, ctx) => n + (await ctx.ask("How much?", fields)).amount);
  const flow = sequential(step("before", addOne), ask, step("after", addOne));
  const runtime = new Runtime({ flows: { flow }, store: sqlite(file) });
  return async (n, amount) => {
    const started = runtime.chain("flow");
    if ((await started.execute(n)) !== ChainStatus.PAUSE_FOR_INPUT) return "did not pause";
    const chain = await runtime.open(started.id);
    await chain.resume({ amount });
    return chain.result;
  };
}

export function stream(size) {
  const write = step("write", async (_, ctx) => {
    for (let piece = 0; piece < size; piece++) await ctx.write("x");
  });
  const flow = sequential(sequential(sequential(write)));
  return async (n) => {
    let count = 0;
    for await (const piece of flow.runStream(n)) if (piece.text === "x") count++;
    return count;
  };
}

export const waiting = (wait) =>
  sequential(step("before", addOne), step("wait", wait), step("after", addOne)).run;

export async function agentChain(_, { file, modelUrl }) {
  const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
  const lookup = flows.tool({
    description: "Finds an order",
    input: z.object({ order: z.string() }),
    run: async ({ order }) => `Order ${order} has shipped.`,
  });
  const model = createOpenAICompatible({ name: "mock", baseURL: modelUrl })("mock");
  const flow = flows.agent("support", { model, instructions: "Help.", tools: { lookup } });
  const runtime = new Runtime({ flows: { flow }, store: sqlite(file) });
  return async (order) => (await runtime.chain("flow").executeForResult(order)).text;
}
