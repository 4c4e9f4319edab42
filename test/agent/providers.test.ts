import { LLMock } from "@copilotkit/aimock";
import { agent, Message } from "batonflow";
import { model } from "batonflow/models";
import { scriptedModel } from "batonflow/testing";
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { load, mistakes } from "../flowfile/support.js";
import { HOMES } from "../support/harness.js";
import { chunk, KEY, PNG, payer, says, serve } from "./support.js";

afterEach(() => vi.unstubAllEnvs());

describe("against aimock", () => {
  const mock = new LLMock({ port: 0, host: "127.0.0.1" });
  beforeAll(() => {
    mock.on({ userMessage: "pay", hasToolResult: true }, { content: "Both are paid." });
    mock.onMessage("pay", {
      toolCalls: [1, 2].map((amount) => ({ name: "pay", arguments: { amount } })),
    });
    mock.onMessage("count", { content: '{"n":3}' });
    return mock.start();
  });
  afterAll(() => mock.stop());

  describe.each([
    ["openai", "/v1"],
    ["anthropic", ""],
    ["anthropic", "/v1/"],
    ["google", ""],
    ["ollama", ""],
    ["compatible", "/v1"],
  ])("%s at %j", (provider, suffix) => {
    const fromEnvironment = () => {
      vi.stubEnv(`${provider.toUpperCase()}_BASE_URL`, mock.url + suffix);
      vi.stubEnv(`${provider.toUpperCase()}_API_KEY`, KEY);
      return model(`${provider}/some-model`);
    };

    it("makes a round trip with two tool calls", async () => {
      const { pay, paid } = payer();
      const reply = await agent("a", { model: fromEnvironment(), tools: { pay } }).run("pay");
      expect([reply.text, paid]).toEqual(["Both are paid.", [1, 2]]);
      expect(JSON.stringify(mock.getLastRequest().body)).toMatch(/paid 1.*paid 2/);
    });

    it("gives structured output", async () => {
      const output = z.object({ n: z.number() });
      expect(await agent("a", { model: fromEnvironment(), output }).run("count")).toEqual({ n: 3 });
    });
  });
});

it.each([
  ["openai", "OPENAI_API_KEY"],
  ["anthropic", "ANTHROPIC_API_KEY"],
  ["google", "GOOGLE_API_KEY"],
  ["compatible", "COMPATIBLE_BASE_URL"],
])("names the variable that %s lacks", async (provider, variable) => {
  const { baseURL, requests } = await serve(says("x"));
  for (const name of [variable, "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"])
    vi.stubEnv(name, "");
  const lacking = model(`${provider}/m`, provider === "compatible" ? {} : { baseURL });
  await expect(agent("a", { model: lacking }).run("x")).rejects.toMatchObject({
    code: "MODEL_CONFIG",
    message: expect.stringContaining(variable),
  });
  expect(requests).toEqual([]);
});

it("keeps a slash in a model's name, and prices cached input apart", async () => {
  const usage = {
    prompt_tokens: 10,
    completion_tokens: 1,
    prompt_tokens_details: { cached_tokens: 8 },
  };
  const { baseURL, requests } = await serve([chunk({ content: "x" }, "stop", usage)]);
  const price = { input: 1e6, cachedInput: 1e5, output: 3e6 };
  const { chain } = HOMES[0].make(
    agent("a", { model: model("compatible/org/m", { baseURL, price }) }),
  );
  await chain.execute("x");
  expect(requests[0].body.model).toBe("org/m");
  expect(chain.usage.cost).toBeCloseTo(5.8);
});

it.each([
  [z.object({ a: z.object({ n: z.number() }) }), true],
  [z.object({ a: z.object({ n: z.number().optional() }) }), false],
])("asks OpenAI for strict mode only with a schema that it takes: %#", async (output, strict) => {
  const { baseURL, requests } = await serve(says('{"a":{"n":1}}'));
  await agent("a", { model: model("openai/m", { baseURL, apiKey: KEY }), output }).run("x");
  expect(requests[0].body.response_format.json_schema).toMatchObject({
    strict,
    schema: { additionalProperties: false, properties: { a: { additionalProperties: false } } },
  });
});

it("sends a call's signature back to Google after a pause", async () => {
  const reply = (part) => [
    { candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] },
  ];
  const signed = { functionCall: { name: "pay", args: { amount: 1 } }, thoughtSignature: "sig" };
  const { baseURL, requests } = await serve(reply(signed), reply({ text: "ok" }));
  const tools = { pay: payer({ approval: true }).pay };
  const { chain, reopen } = HOMES[2].make(
    agent("a", { model: model("google/m", { baseURL, apiKey: KEY }), tools }),
  );
  await chain.execute("x");
  await (await reopen()).resume({ approved: true });
  expect(requests[1].body.contents[1].parts).toMatchObject([signed]);
});

describe("files", () => {
  const url = new URL("https://example.com/a.png");
  const inline = `data:image/png;base64,${PNG}`;
  const files = [Buffer.from(PNG, "base64"), PNG, inline, url.href];
  const message = new Message(
    "user",
    files.map((data) => ({ type: "file", mediaType: "image/png", data })),
  );

  it("reach a provider as bytes, base64 or an address", async () => {
    const { model, requests } = await serve(says("x"));
    await agent("a", { model }).run(message);
    expect(requests[0].body.messages[0].content.map((part) => part.image_url.url)).toEqual([
      inline,
      inline,
      inline,
      url.href,
    ]);
  });

  it("take the form of spec V4 for such a model", async () => {
    const scripted = scriptedModel(["x"]);
    await agent("a", { model: { ...scripted, specificationVersion: "v4" } }).run(message);
    expect(scripted.calls[0].messages[0].parts.slice(2).map(({ data }) => data)).toEqual([
      { type: "data", data: PNG },
      { type: "url", url },
    ]);
  });
});

it("takes a model's api from a flow file", async () => {
  const { baseURL, requests } = await serve({ text: "ok" });
  vi.stubEnv("OPENAI_BASE_URL", baseURL);
  vi.stubEnv("OPENAI_API_KEY", KEY);
  const file = (name, api) =>
    `model: { name: ${name}, api: ${api} }\nflow:\n  - agent: a\n  - { agent: b, model: openai/gpt-4.1 }`;
  await (await load(file("openai/gpt-5.6", "responses"))).run("x");
  expect(requests.map(({ url }) => url)).toEqual(["/responses", "/chat/completions"]);
  expect(await mistakes(file("ollama/qwen3", "chat"))).toEqual([
    expect.stringContaining("only for"),
  ]);
  expect((await mistakes(file("openai/gpt-5.6", "rest")))[0]).toContain('"responses" or "chat"');
});
