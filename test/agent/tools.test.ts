import { agent, Chain, ChainStatus, Message, sequential, step, tool } from "batonflow";
import { testClock } from "batonflow/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { aborted, collect, gate, HOMES, runtimeFor } from "../support/harness.js";
import { calls, PNG, payer, resultsSent, scriptedModel } from "./support.js";

const plain = (run, options = {}) => tool({ description: "A tool", run, ...options });

describe("tool calls", () => {
  it("run side by side, and their results keep the order of the calls", async () => {
    const held = gate();
    const tools = { slow: plain(() => held.wait()), quick: plain(() => held.open({ n: 1n })) };
    const model = scriptedModel([calls(["slow"], ["quick"]), "done"]);
    await agent("a", { model, tools }).run("x");
    expect(resultsSent(model).map(({ name, result }) => [name, result])).toEqual([
      ["slow", '{"n":"1"}'],
      ["quick", "null"],
    ]);
  });

  it("give the model bad arguments, an unknown tool and a tool's error as results", async () => {
    const { pay, paid } = payer();
    const broken = plain(() => Promise.reject(new Error("out of paper")));
    const model = scriptedModel([
      calls(["pay", { amount: "1" }], ["constructor"], ["broken"], ["pay", [1]]),
      "sorry",
    ]);
    await agent("a", { model, tools: { pay, broken } }).run("x");
    expect(resultsSent(model)).toMatchObject([
      { isError: true, result: expect.stringContaining("amount: Invalid input") },
      { isError: true, result: expect.stringContaining('The tools are: "pay" and "broken"') },
      { isError: true, result: "The tool failed: out of paper" },
      { isError: true, result: expect.stringContaining("must be a JSON object") },
    ]);
    expect(paid).toEqual([]);
  });

  it("have a step's retry, and a key of their own", async () => {
    const keys = [];
    const run = (_, ctx) => {
      keys.push(ctx.idempotencyKey);
      if (ctx.attempt === 1) throw new Error("blip");
    };
    const model = scriptedModel([calls(["t"]), calls(["t"]), "done"]);
    await agent("a", { model, tools: { t: plain(run, { retry: { delay: 0 } }) } }).run("x");
    expect(keys).toEqual([keys[0], keys[0], keys[2], keys[2]]);
    expect(keys[0]).not.toBe(keys[2]);
  });

  it("go to a person, not the model, when an atMostOnce tool times out", async () => {
    const clock = testClock({ patience: 20 });
    const held = gate();
    const model = scriptedModel([calls(["pay"]), "done"]);
    const tools = { pay: plain(held.wait, { atMostOnce: true, timeout: 1000 }) };
    const chain = new Chain(agent("a", { model, tools }), { clock });
    const running = chain.execute("x");
    await held.reached;
    await clock.advance(1000);
    await running;
    expect(chain.error.code).toBe("OUTCOME_UNKNOWN");
    await chain.retry({ path: chain.error.path, output: "it went through" });
    expect(resultsSent(model)).toMatchObject([{ result: "it went through" }]);
  });

  it("show the model the images that a tool returns", async () => {
    const image = { type: "file", mediaType: "image/png", data: PNG };
    const model = scriptedModel([calls(["look"]), "done"]);
    await agent("a", { model, tools: { look: plain(() => new Message("tool", [image])) } }).run(
      "x",
    );
    expect(model.calls[1].messages.at(-1)).toMatchObject({
      role: "user",
      parts: [{ type: "text" }, image],
    });
  });

  it("give an agent object one text", async () => {
    const model = scriptedModel([calls(["shout", { input: "hi" }]), "done"]);
    const shout = plain({ run: (text) => text.toUpperCase() });
    await agent("a", { model, tools: { shout } }).run("x");
    expect(resultsSent(model)).toMatchObject([{ result: "HI" }]);
  });

  it("stop the chain when an agent among them is not set up, in place of hiding that", async () => {
    const inner = agent("inner", { model: scriptedModel([]) });
    const model = scriptedModel([calls(["inner", { input: "hi" }]), "never"]);
    await expect(agent("a", { model, tools: { inner } }).run("x")).rejects.toMatchObject({
      code: "MODEL_CONFIG",
    });
  });

  it("give a flow the input that it declares", async () => {
    const add = step(
      "add",
      { input: z.object({ a: z.number(), b: z.number() }) },
      ({ a, b }) => a + b,
    );
    const twice = plain((n) => n * 2, { input: z.number() });
    const model = scriptedModel([calls(["add", { a: 1, b: 2 }], ["twice", { input: 4 }]), "done"]);
    await agent("a", { model, tools: async () => ({ add, twice }) }).run("x");
    expect(resultsSent(model).map(({ result }) => result)).toEqual(["3", "8"]);
  });
});

describe.each(HOMES)("$name", ({ make }) => {
  it("gives two tools that ask their own answers, in any order, and repeats nothing", async () => {
    let mails = 0;
    const ask = plain(
      async ({ what }, ctx) => (await ctx.ask(what, { answer: z.string() })).answer,
      { input: z.object({ what: z.string() }) },
    );
    const model = scriptedModel([
      calls(["mail"], ["ask", { what: "A?" }], ["ask", { what: "B?" }]),
      "done",
    ]);
    const events = [];
    const onEvent = (event) => events.push(event);
    const { chain, reopen } = make(
      agent("a", { model, tools: { ask, mail: plain(() => ++mails) } }),
      { onEvent },
    );
    await chain.execute("x");
    const idOf = (question) => chain.requests.find((request) => request.question === question).id;
    const [a, b] = [idOf("A?"), idOf("B?")];
    expect(await (await reopen()).resume({ answer: "b" }, { request: b })).toBe(
      ChainStatus.PAUSE_FOR_INPUT,
    );
    expect(await (await reopen()).resume({ answer: "a" }, { request: a })).toBe(
      ChainStatus.FINISHED_NORMAL,
    );
    expect(resultsSent(model).map(({ result }) => result)).toEqual(["1", "a", "b"]);
    expect([mails, model.calls.length]).toEqual([1, 2]);
    const count = (type) => events.filter((event) => event.type === type).length;
    expect([count("tool.call"), count("tool.result")]).toEqual([3, 3]);
  });

  it("gives a denied call exactly one result, with the reason, and does not run it", async () => {
    const { pay, paid } = payer({ approval: ({ amount }) => amount > 10 });
    const model = scriptedModel([
      calls(["pay", { amount: 5 }], ["pay", { amount: 20 }], ["pay", { amount: 30 }]),
      "done",
    ]);
    const { chain, reopen } = make(agent("a", { model, tools: { pay } }));
    await chain.execute("x");
    const [twenty, thirty] = chain.requests;
    expect(twenty.details).toEqual({ tool: "pay", arguments: { amount: 20 } });
    expect(twenty.parameters.map(({ name, required }) => [name, required])).toEqual([
      ["approved", true],
      ["reason", false],
      ["arguments", false],
    ]);
    await (await reopen()).resume({ approved: false, reason: "too much" }, { request: thirty.id });
    await (await reopen()).resume({ approved: true });
    expect(paid).toEqual([5, 20]);
    expect(resultsSent(model).map(({ result }) => result)).toEqual([
      "paid 5",
      "paid 20",
      expect.stringMatching(/denied.*too much/),
    ]);
  });

  it("checks edited arguments, runs with them, and tells the model and the middleware", async () => {
    const { pay, paid } = payer({ approval: true });
    const model = scriptedModel([calls(["pay", { amount: 100 }]), "done"]);
    const guarded = [];
    const guard = (call, next) => {
      if (call.kind === "tool") guarded.push(call.input);
      return next();
    };
    const { chain } = make(agent("a", { model, tools: { pay } }), { middleware: [guard] });
    await chain.execute("x");
    await expect(
      chain.resume({ approved: true, arguments: { amount: "x" } }),
    ).rejects.toMatchObject({ code: "INVALID_ANSWER" });
    await chain.resume({ approved: true, arguments: { amount: 13 } });
    expect(chain.requests[0].reason).toContain("unlucky");
    await chain.resume({ approved: true, arguments: { amount: 50 }, reason: "half" });
    expect([paid, guarded]).toEqual([[50], [{ amount: 50 }]]);
    const [, reply, , note] = model.calls[1].messages;
    expect(reply.parts[0].arguments).toEqual({ amount: 50 });
    expect(note.text).toMatch(/\{"amount":50\}[\s\S]*half/);
  });

  it("keeps a denial even if the call would no longer need approval", async () => {
    let strict = true;
    const { pay, paid } = payer({ approval: () => strict });
    const { chain, reopen } = make(
      agent("a", { model: scriptedModel([calls(["pay", { amount: 1 }]), "ok"]), tools: { pay } }),
    );
    await chain.execute("x");
    strict = false;
    expect(await (await reopen()).resume({ approved: false })).toBe(ChainStatus.FINISHED_NORMAL);
    expect(paid).toEqual([]);
  });

  it("keeps finished calls when the instructions change during a pause", async () => {
    let version = 0;
    const model = scriptedModel([calls(["pay", { amount: 1 }]), "ok"]);
    const instructions = () => `v${++version}`;
    const { chain, reopen } = make(
      agent("a", { model, instructions, tools: { pay: payer({ approval: true }).pay } }),
    );
    await chain.execute("x");
    await (await reopen()).resume({ approved: true });
    expect(model.calls.map(({ messages }) => messages[0].text)).toEqual(["v1", "v2"]);
  });

  it("does not run a failed tool again when the agent is retried", async () => {
    let runs = 0;
    const broken = plain(() => Promise.reject(new Error(`run ${++runs}`)));
    const model = scriptedModel([calls(["broken"]), new Error("down"), "ok"]);
    const { chain, reopen } = make(agent("a", { model, tools: { broken } }));
    expect(await chain.execute("x")).toBe(ChainStatus.ERROR);
    expect(await (await reopen()).retry()).toBe(ChainStatus.FINISHED_NORMAL);
    expect(runs).toBe(1);
  });

  it("stops at maxSteps, and a retry gives as many again", async () => {
    const { pay, paid } = payer();
    const model = scriptedModel(() => calls(["pay", { amount: 1 }]));
    const { chain, reopen } = make(
      agent("a", { model, tools: { pay }, maxSteps: 3, retry: { delay: 0 } }),
    );
    await chain.execute("x");
    expect([chain.error.code, model.calls.length, paid.length]).toEqual(["MAX_STEPS", 3, 2]);
    await (await reopen()).retry();
    expect([model.calls.length, paid.length]).toEqual([6, 5]);
  });

  it("lets the pauses and the text of a flow that serves as a tool come through", async () => {
    const check = step(
      "check",
      async (text, ctx) => `${text} ${(await ctx.ask("Who?", { who: z.string() })).who}`,
    );
    const inner = scriptedModel(["found it"]);
    const model = scriptedModel([calls(["find", { input: "ask" }]), "done"]);
    const deltas = [];
    const onEvent = (event) => event.type === "message.delta" && deltas.push(event.path);
    const tools = { find: sequential(check, agent("finder", { model: inner })) };
    const { chain, reopen } = make(agent("a", { model, tools }), { onEvent });
    await chain.execute("x");
    await (await reopen()).resume({ who: "me" });
    expect(inner.calls[0].messages[0].text).toBe("ask me");
    expect(resultsSent(model)).toMatchObject([{ result: "found it" }]);
    expect([...new Set(deltas)]).toEqual(["a/find/find/sequential/finder", "a"]);
  });

  it("leaves a conversation that is valid to send when cancelled between a call and its result", async () => {
    const started = gate();
    const hang = plain((_, ctx) => Promise.race([started.wait(), aborted(ctx.signal)]));
    const model = scriptedModel(["hello", calls(["hang"]), "never"]);
    const talker = agent("a", { model, tools: { hang }, conversation: "c" });
    const { chain } = make(sequential(talker, () => "more", talker));
    const running = chain.execute("hi");
    await started.reached;
    await chain.cancel();
    expect(await running).toBe(ChainStatus.FINISHED_ABNORMAL);
    expect(chain.memory.get("c").map(({ text }) => text)).toEqual(["hi", "hello"]);
    expect(model.calls).toHaveLength(2);
  });
});

it("fails the agent, and does not invite another call, when a result cannot be stored", async () => {
  const model = scriptedModel([calls(["t"]), "never"]);
  const { chain } = HOMES[1].make(
    agent("a", { model, tools: { t: plain(() => ({ close() {} })) } }),
  );
  await chain.execute("x");
  expect(chain.error.code).toBe("NOT_STORABLE");
  expect((await collect(chain.events())).filter(({ type }) => type === "tool.result")).toEqual([]);
});

it("shows the model a result that refers to itself", async () => {
  const shared = { n: 1 };
  const result = { twice: [shared, shared], index: new Map() };
  result.index.set("all", result).set("self", result.index);
  const model = scriptedModel([calls(["look"]), "done"]);
  await agent("a", {
    model,
    tools: { look: tool({ description: "Looks", run: () => result }) },
  }).run("x");
  expect(JSON.parse(resultsSent(model)[0].result)).toEqual({
    twice: [shared, shared],
    index: { all: "(circular)", self: "(circular)" },
  });
});

it("gives the model arguments that make the schema throw", async () => {
  const input = z.object({ url: z.string().transform((text) => new URL(text).host) });
  const model = scriptedModel([calls(["open", { url: "nowhere" }]), "done"]);
  await agent("a", {
    model,
    tools: { open: tool({ description: "Opens", input, run: () => "ran" }) },
  }).run("x");
  expect(resultsSent(model)[0].result).toContain("The arguments are not valid: Invalid URL");
});

it.each([
  ["is put back", true, [5], "paid 5"],
  ["stays away", false, [], "There is no tool"],
])(
  "stops when an approved call's tool is gone, and goes on if it %s",
  async (_, back, amounts, result) => {
    const { pay, paid } = payer({ approval: true });
    const model = scriptedModel([calls(["pay", { amount: 5 }]), "done"]);
    let tools = { pay };
    const flow = agent("a", { model, tools: () => tools, retry: { attempts: 3, delay: 0 } });
    const chain = runtimeFor({ flows: { flow } }).chain("flow");
    await chain.execute("x");
    tools = {};
    expect(await chain.resume({ approved: true })).toBe(ChainStatus.ERROR);
    expect(chain.error.code).toBe("FLOW_CHANGED");
    if (back) tools = { pay };
    expect(await chain.retry()).toBe(ChainStatus.FINISHED_NORMAL);
    expect(paid).toEqual(amounts);
    expect(resultsSent(model)[0].result).toContain(result);
  },
);
