import {
  agent,
  branch,
  Chain,
  ChainStatus,
  Message,
  Prompt,
  parallel,
  router,
  sequential,
  step,
  tool,
} from "batonflow";
import { model } from "batonflow/models";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { collect, HOMES } from "../support/harness.js";
import { calls, payer, scriptedModel, transcript } from "./support.js";

describe("what an agent sends", () => {
  const sent = async (input, options = {}) => {
    const model = scriptedModel(["ok"]);
    await agent("a", { model, ...options }).run(input);
    return transcript(model.calls[0].messages);
  };

  it("keeps instructions and the user's text as typed", async () => {
    const instructions = 'Reply like {"a": {{ b }}}';
    expect(await sent("{{ x }}", { instructions })).toEqual([
      `system: ${instructions}`,
      "user: {{ x }}",
    ]);
  });

  it("gives instructions the original input when a prompt replaces it", async () => {
    const options = { instructions: ({ to }) => `Write to ${to}`, prompt: ({ topic }) => topic };
    expect(await sent({ to: "me", topic: "tea" }, options)).toEqual([
      "system: Write to me",
      "user: tea",
    ]);
  });

  it("sends other values as JSON, with Messages as their text", async () => {
    const input = { n: 1n, tags: new Set(["x"]), draft: new Message("assistant", "hi") };
    expect(await sent(input)).toEqual(['user: {"n":"1","tags":["x"],"draft":"hi"}']);
    expect(await sent(["a", "b"])).toEqual(['user: ["a","b"]']);
    expect(await sent(0)).toEqual(["user: 0"]);
  });

  it("keeps the roles of a prompt, with system messages first", async () => {
    const prompt = Prompt.from("a", new Message("assistant", "b"), new Message("system", "s"), "c");
    expect(await sent(prompt)).toEqual(["system: s", "user: a", "assistant: b", "user: c"]);
  });

  it("gives another agent's reply as something to answer", async () => {
    expect(await sent(new Message("assistant", "draft"))).toEqual(["user: draft"]);
  });

  it("always gives the model a turn to answer", async () => {
    expect(await sent(undefined, { instructions: "Sing" })).toEqual([
      "system: Sing",
      "user: Your turn.",
    ]);
  });

  it("lets the run's model options override its own, even with 0", async () => {
    const model = scriptedModel(["ok"]);
    const flow = sequential(agent("a", { model, modelOptions: { temperature: 1, seed: 7 } }));
    await flow.run("x", { modelOptions: { temperature: 0, seed: undefined } });
    expect(model.calls[0].modelOptions).toEqual({ temperature: 0, seed: 7 });
  });

  it("tells the model what it perceived, and remembers that", async () => {
    const model = scriptedModel(["ok"]);
    const crier = step("crier", (_, ctx) => ctx.emit("news", "a\nwhale"));
    const chain = new Chain(
      sequential(crier, agent("a", { model, perceives: ["news"], conversation: "c" })),
    );
    await chain.execute("x");
    expect(model.calls[0].messages[0].text).toContain('news, from sequential/crier: "a\\nwhale"');
    expect(chain.memory.get("c")).toHaveLength(2);
  });

  it("takes the options of a step", async () => {
    const model = scriptedModel(["ok"]);
    const instructions = (_, ctx) => `Be ${ctx.parameters.tone}`;
    const chain = new Chain(
      agent("a", { model, instructions, parameters: { tone: z.string() }, saveAs: "out" }),
    );
    expect(await chain.execute("x")).toBe(ChainStatus.PAUSE_FOR_INPUT);
    await chain.resume({ tone: "kind" });
    expect(model.calls[0].messages[0].text).toBe("Be kind");
    expect(chain.memory.get("out").text).toBe("ok");
  });
});

describe("streams", () => {
  it("are separable by path and id, from any depth, with reasoning apart", async () => {
    const speaker = (name, text) =>
      agent(name, { model: scriptedModel([{ reasoning: "hm", text }]) });
    const stream = sequential(
      sequential(parallel({ a: speaker("a", "one two"), b: speaker("b", "three four") })),
    ).runStream("x");
    const pieces = await collect(stream);
    for (const whole of Object.values(await stream.result)) {
      const own = pieces.filter(({ id }) => id === whole.id);
      expect(own).toHaveLength(3);
      expect(own.map(({ text }) => text).join("")).toBe(whole.text);
      expect(new Set(own.map(({ path }) => path))).toEqual(new Set([whole.path]));
      expect(whole.parts[0]).toEqual({ type: "reasoning", text: "hm" });
    }
  });

  it("leave out a router's key and a structured reply", async () => {
    const model = scriptedModel(["go", { json: { n: 1 } }, "hello"]);
    const go = sequential(
      agent("data", { model, output: z.object({ n: z.number() }) }),
      agent("talk", { model }),
    );
    const pieces = await collect(
      branch(router({ model, routes: { go: "all" } }), { go }).runStream("x"),
    );
    expect(pieces.map(({ text }) => text)).toEqual(["hello"]);
  });
});

describe("structured output", () => {
  const output = z.object({ code: z.string() });

  it.each([
    '{"code":"a ``` b"}',
    '```json\n{"code":"a ``` b"}\n```',
    'Here [it] is:\n```\n{"code":"a ``` b"}\n```\nAnything {else}?',
    '<think>{"code":"no"}</think>Sure: {"code":"a ``` b"}.',
  ])("is found in %j", async (reply) => {
    expect(await agent("a", { model: scriptedModel([reply]), output }).run("x")).toEqual({
      code: "a ``` b",
    });
  });

  it.each(['{"value":["a"]}', '["a"]'])("need not be an object: %s", async (reply) => {
    const flow = agent("a", { model: scriptedModel([reply]), output: z.array(z.string()) });
    expect(await flow.run("x")).toEqual(["a"]);
  });

  it("is transformed once", async () => {
    const output = z.object({ n: z.string().transform((text) => text.length) });
    expect(
      await agent("a", { model: scriptedModel([{ json: { n: "abc" } }]), output }).run("x"),
    ).toEqual({ n: 3 });
  });

  it("gets one repair turn, which stays out of the conversation", async () => {
    const model = scriptedModel([{ json: { code: 1 } }, { json: { code: "x" } }]);
    const chain = new Chain(agent("a", { model, output, conversation: "c" }));
    expect(await chain.executeForResult("q")).toEqual({ code: "x" });
    expect(model.calls[1].messages.at(-1).text).toContain("code: Invalid input");
    expect(transcript(chain.memory.get("c"))).toEqual(["user: q", 'assistant: {"code":"x"}']);
  });

  it.each(HOMES)("fails after the repair, and a retry asks again, $name", async ({ make }) => {
    const model = scriptedModel(["a", "b", "c", { json: { code: "x" } }]);
    const { chain, reopen } = make(agent("a", { model, output }));
    await chain.execute("q");
    expect([chain.error.code, model.calls.length]).toEqual(["INVALID_OUTPUT", 2]);
    const later = await reopen();
    await later.retry();
    expect(later.result).toEqual({ code: "x" });
  });

  it.each([
    ["length", /token limit/],
    ["refusal", /refused/],
  ])("is never read from a reply that ended in %s", async (finishReason, message) => {
    const model = scriptedModel([{ json: { code: "x" }, finishReason }, { json: { code: "y" } }]);
    const chain = new Chain(agent("a", { model, output }));
    await chain.execute("q");
    expect(chain.error.message).toMatch(message);
    await chain.retry();
    expect(chain.result).toEqual({ code: "y" });
  });
});

describe("a router", () => {
  const routes = { help: "how-to questions", refund: "wants money back" };
  const runners = { help: () => "helped", refund: (text) => `refunded ${text}` };

  it.each(["refund", " Refund.\n", "**Route:** `refund`", '"refund"', '{"route":"refund"}'])(
    "reads %j",
    async (reply) => {
      expect(
        await branch(router({ model: scriptedModel([reply]), routes }), runners).run("x"),
      ).toBe("refunded x");
    },
  );

  it("asks again when a key is only mentioned", async () => {
    const model = scriptedModel(["I cannot help with that", "refund"]);
    expect(await router({ model, routes }).run("x")).toBe("refund");
  });

  it("leaves an unknown key to the branch's fallback, or fails naming it", async () => {
    const lost = router({ model: scriptedModel(() => "billing"), routes });
    expect(await branch(lost, runners, { fallback: () => "other" }).run("x")).toBe("other");
    await expect(branch(lost, runners).run("x")).rejects.toMatchObject({
      code: "BRANCH_NOT_FOUND",
      message: expect.stringContaining('"billing", but has only "help" and "refund"'),
    });
  });

  it("never reaches a runner that is not among its routes", async () => {
    const lost = router({ model: scriptedModel(() => "admin"), routes });
    const flow = branch(lost, { ...runners, admin: () => "in" }, { fallback: () => "other" });
    await expect(flow.run("x")).rejects.toMatchObject({ code: "BRANCH_NOT_FOUND" });
  });
});

describe.each(HOMES)("usage $name", ({ make }) => {
  const usage = { inputTokens: 10, outputTokens: 5 };
  const priced = (script) => model(scriptedModel(script), { price: { input: 1e5, output: 2e5 } });

  it("counts each call once through nesting, a retry and a pause", async () => {
    const busy = Object.assign(new Error("busy"), { statusCode: 429 });
    const inner = agent("inner", {
      model: priced([busy, { text: "i", usage }]),
      retry: { delay: 0 },
    });
    const outer = agent("outer", {
      model: priced([
        { ...calls(["inner", { input: "x" }], ["pay", { amount: 1 }]), usage },
        { text: "o", usage },
      ]),
      tools: { inner, pay: payer({ approval: true }).pay },
    });
    const { chain, reopen } = make(
      parallel([outer, agent("side", { model: priced([{ text: "s", usage }]) })]),
    );
    await chain.execute("x");
    const later = await reopen();
    const finished = [];
    later.on("step.finish", (event) => finished.push(event));
    await later.resume({ approved: true });
    expect(later.usage).toEqual({
      calls: 4,
      inputTokens: 40,
      outputTokens: 20,
      totalTokens: 60,
      cost: 8,
    });
    expect(finished.find(({ name }) => name === "outer").usage).toMatchObject({
      calls: 3,
      cost: 6,
    });
  });

  it("leaves a figure that nobody reported unknown", async () => {
    const { chain } = make(agent("a", { model: priced(["x"]) }));
    await chain.execute("x");
    expect(chain.usage).toEqual({ calls: 1 });
  });

  it.each([
    [{ tokens: 15 }, { tokens: 100 }],
    [{ cost: 2 }, { cost: 10 }],
  ])("stops at the budget %j, even inside a tool, until it is raised", async (budget, raised) => {
    const inner = agent("inner", { model: priced([{ text: "i", usage }]) });
    const model = priced([
      { ...calls(["inner", { input: "x" }]), usage },
      { text: "done", usage },
    ]);
    const { chain, reopen } = make(agent("a", { model, tools: { inner } }), { budget });
    expect(await chain.execute("x")).toBe(ChainStatus.ERROR);
    expect([chain.error.code, chain.usage.calls]).toEqual(["BUDGET_EXCEEDED", 1]);
    const later = await reopen();
    await later.retry({ budget: raised });
    expect([later.result.text, later.usage.calls]).toEqual(["done", 3]);
  });

  it("refuses a cost budget that it cannot count", async () => {
    const { chain } = make(agent("a", { model: scriptedModel(["x"]) }), { budget: { cost: 1 } });
    await chain.execute("x");
    expect([chain.error.code, chain.usage.calls]).toEqual(["MODEL_CONFIG", 0]);
  });
});

describe("middleware", () => {
  it("surrounds agents, model calls and tool calls in one form", async () => {
    const seen = [];
    const note = ({ kind, name }, next) => {
      seen.push(`${kind} ${name}`);
      return next();
    };
    const model = scriptedModel([calls(["pay", { amount: 1 }]), "done"]);
    await agent("a", { model, tools: { pay: payer().pay } }).run("x", { middleware: [note] });
    expect(seen).toEqual(["agent a", "model model", "tool pay", "model model"]);
  });

  it("may answer in the model's place", async () => {
    const canned = (call, next) => (call.kind === "model" ? "cached" : next());
    const reply = await agent("a", { model: scriptedModel([]) }).run("x", { middleware: [canned] });
    expect(reply.text).toBe("cached");
  });
});

it.each([
  [() => agent("a", { model: "openai/gpt-5" }), /is a string.*batonflow\/models/],
  [() => agent("a", { model: { specificationVersion: "v2", doStream() {} } }), /spec v2/],
  [() => agent("a", { model: scriptedModel([]), instruction: "x" }), /no option "instruction"/],
  [
    () => agent("a", { model: scriptedModel([]), modelOptions: { maxTokens: 1 } }),
    /"maxOutputTokens"/,
  ],
  [() => agent("a", { model: scriptedModel([]), maxSteps: 0 }), /maxSteps/],
  [() => agent("a", { model: scriptedModel([]), tools: [payer().pay] }), /record by name/],
  [() => agent("a", { model: scriptedModel([]), tools: { pay: () => 1 } }), /Use tool\(/],
  [() => agent("a", { model: scriptedModel([]), tools: { "pay now": payer().pay } }), /1 to 64/],
  [
    () => agent("a", { model: scriptedModel([]), conversation: { key: "c", summarize: true } }),
    /window/,
  ],
  [() => tool({ description: "d", run() {}, needsApproval: true }), /no option "needsApproval"/],
  [() => tool({ description: "d", run() {}, approval: "yes" }), /true, false or a function/],
  [() => router({ model: scriptedModel([]), routes: {} }), /needs routes/],
  [() => model("gpt-5"), /provider\/name/],
  [() => model("openai/x", { price: { input: 1 } }), /input and output/],
])("refuses a bad definition when it is built: %#", (build, message) => {
  expect(build).toThrow(message);
});

it("finds its output in a code fence that other fences follow", async () => {
  const model = scriptedModel(['```json\n{"a":"x ``` y"}\n```\nUse it so:\n```js\nf({})\n```']);
  const output = z.object({ a: z.string() });
  expect(await agent("a", { model, output }).run("x")).toEqual({ a: "x ``` y" });
});

it("repairs a reply that makes the output schema throw", async () => {
  const model = scriptedModel([{ json: { n: "many" } }, { json: { n: "7" } }]);
  const output = z.object({ n: z.string().transform((text) => BigInt(text)) });
  expect(await agent("a", { model, output }).run("x")).toEqual({ n: 7n });
});

it("keeps a recursive output schema pointing at itself when it becomes a field", async () => {
  const output = z.array(z.lazy(() => output));
  let sent: unknown;
  const middleware = [
    (call, next) => {
      if (call.kind === "model") sent = call.input.outputSchema.properties.value.items;
      return next();
    },
  ];
  const model = scriptedModel([{ json: { value: [[]] } }]);
  expect(await agent("a", { model, output }).run("x", { middleware })).toEqual([[]]);
  expect(sent).toEqual({ $ref: "#/properties/value" });
});
