// Each prompt suits a trained model, and is also one that support/tiny-model.ts answers.
import { join } from "node:path";
import { agent, Chain, ChainStatus, router, sequential, tool } from "batonflow";
import { model } from "batonflow/models";
import { describe, expect, inject, it } from "vitest";
import { z } from "zod";
import { node } from "../agent/support.js";
import { collect, scratch } from "../support/harness.js";

const SAY = "Reply with the one word: sunny";
const LOOK_UP = "Look up the weather in Paris, then tell me.";

function weatherTool(input = z.object({ city: z.string() })) {
  const cities = [];
  const run = ({ city }) => {
    cities.push(city);
    return "sunny";
  };
  return { cities, weather: tool({ description: "Gives the weather in a city", input, run }) };
}

describe.each(inject("targets"))("$title", (target) => {
  const llm = model(target.name, target.options);
  const withSchemas = it.skipIf(target.ignoresSchemas);

  it("streams text and counts its tokens", async () => {
    const pieces = await collect(agent("a", { model: llm }).runStream(SAY));
    expect(pieces.map(({ text }) => text).join("")).toMatch(/sunny/i);
    const chain = new Chain(agent("a", { model: llm, instructions: "Be brief." }));
    expect((await chain.executeForResult(SAY)).finishReason).toBe("stop");
    expect(chain.usage.totalTokens).toBeGreaterThan(0);
  });

  it("routes", async () => {
    const routes = { rainy: "it is raining", sunny: "the sun is out" };
    expect(await router({ model: llm, routes }).run("Blue sky and bright sun today.")).toBe(
      "sunny",
    );
  });

  it("runs a tool that another process approves", async () => {
    const args = [
      "test/models/support/forecaster.mjs",
      join(scratch(), "chains.db"),
      JSON.stringify(target),
    ];
    const run = async (...action) => {
      const { code, stdout, stderr } = await node([...args, ...action]);
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout);
    };
    const call = { city: expect.stringContaining("Paris"), unit: expect.any(String) };
    expect(await run()).toEqual({
      asked: [{ tool: "weather", arguments: call }],
      cities: [],
      calls: 1,
    });
    expect(await run("approve")).toEqual({
      asked: [],
      cities: [call.city],
      text: expect.stringMatching(/sunny/i),
      calls: 2,
    });
  });

  withSchemas("gives structured output with dates, an email, a pattern and a tuple", async () => {
    const output = z.object({
      day: z.iso.date(),
      bookedAt: z.date(),
      email: z.email(),
      code: z.string().regex(/^\d{4}$/),
      seat: z.tuple([z.number().int(), z.string()]),
      note: z.string().max(5000).optional(),
    });
    const booking = await agent("a", { model: llm, output }).run(
      "Extract this booking: for 3 May 2031, made on 1 May 2031 at 09:30 UTC by a@example.com, code 4821, seat 12 C.",
    );
    expect(booking).toMatchObject({
      day: expect.stringMatching(/^\d{4}-\d\d-\d\d$/),
      bookedAt: expect.any(Date),
      email: expect.stringContaining("@"),
      seat: [expect.any(Number), expect.any(String)],
    });
  });

  it("takes a tool whose schema has formats, a tuple and a record", async () => {
    const { weather, cities } = weatherTool(
      z.object({
        city: z.string(),
        day: z.iso.date().optional(),
        notify: z.email().optional(),
        position: z.tuple([z.number(), z.number()]).optional(),
        labels: z.record(z.string(), z.any()).optional(),
      }),
    );
    await agent("a", { model: llm, tools: { weather } }).run(LOOK_UP);
    expect(cities).toEqual([expect.stringContaining("Paris")]);
  });

  withSchemas("calls its tools before it gives its output", async () => {
    const { weather, cities } = weatherTool();
    const output = z.object({ sky: z.string() });
    const answer = await agent("a", { model: llm, tools: { weather }, output }).run(LOOK_UP);
    expect(cities).toEqual([expect.stringContaining("Paris")]);
    expect(answer).toEqual({ sky: expect.any(String) });
  });

  it("carries a conversation with tool calls on to an agent that has no tools", async () => {
    const { weather } = weatherTool();
    const shared = { model: llm, conversation: "history" };
    const first = agent("first", { ...shared, tools: { weather }, toolChoice: "required" });
    const second = agent("second", { ...shared, prompt: () => "Repeat the weather in one word." });
    expect((await sequential(first, second).run(LOOK_UP)).text).toMatch(/sunny/i);
  });

  // A prompt that happened to fit would be paid for, so its length is never guessed.
  it.skipIf(!target.context)("fails on a prompt that is too long", async () => {
    const prompt = `${"1 2 ".repeat(target.context / 2)}${SAY}`;
    await expect(agent("a", { model: llm }).run(prompt)).rejects.toMatchObject({
      code: "STEP_FAILED",
      message: expect.stringMatching(/context|too (long|large)|token/),
    });
  });
});

// A cancel can leave Ollama 0.24 answering no further request, so it gets one, and gets it last.
describe.each(inject("targets"))("$title", ({ title, name, options }) => {
  const llm = model(name, options);
  const isOllama = title.startsWith("Ollama");

  async function cancelMidReply() {
    const chain = new Chain(agent("a", { model: llm }));
    const begun = new Promise((resolve) => chain.on("message.delta", resolve));
    const running = chain.execute("Count upward from one, forever.");
    await Promise.race([begun, running]);
    await chain.cancel();
    return running;
  }

  it.skipIf(isOllama && title !== "Ollama")("is cancelled in the middle of a reply", async () => {
    expect(await cancelMidReply()).toBe(ChainStatus.FINISHED_ABNORMAL);
    if (!isOllama) expect((await agent("a", { model: llm }).run(SAY)).text).toMatch(/sunny/i);
  });
});
