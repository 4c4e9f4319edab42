import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { agent, Chain, ChainStatus, forEach, sequential, tool } from "batonflow";
import { model } from "batonflow/models";
import { sqlite } from "batonflow/sqlite";
import { testClock } from "batonflow/testing";
import { describe, expect, it } from "vitest";
import { collect, gate, runtimeFor, scratch } from "../support/harness.js";
import { chunk, finish, KEY, refuses, says, scriptedModel, send, serve } from "./support.js";

const retry = { delay: 0 };
const half = [chunk({ content: "half" })];
const next = (chain, type) => new Promise((resolve) => chain.on(type, resolve));

describe("a failing call", () => {
  it.each([
    ["429", refuses(429)],
    ["503", refuses(503)],
    ["408", refuses(408)],
    ["409", refuses(409)],
    ["a stream that ends early", half],
    ["an error in the stream", [...half, { error: { message: "overloaded" } }]],
    ["a server that gives up", [...half, finish("insufficient_system_resource")]],
    ["a connection that is reset", (response) => response.destroy()],
    [
      "a connection that drops mid-reply",
      (response) => {
        send(response, half);
        response.write("data: {", () => response.destroy());
      },
    ],
  ])("is tried again after %s", async (_, fault) => {
    const { model, requests } = await serve(fault, says("whole"));
    expect((await agent("a", { model, retry }).run("x")).text).toBe("whole");
    expect(requests).toHaveLength(2);
  });

  it.each([
    ["a status", { status: 503 }],
    ["a lost connection", { cause: { code: "ECONNRESET" } }],
  ])("is tried again when a model of one's own throws %s", async (_, fields) => {
    const model = scriptedModel([Object.assign(new Error("no"), fields), "whole"]);
    expect((await agent("a", { model, retry }).run("x")).text).toBe("whole");
  });

  it.each([
    ["is not counted if it was refused", refuses(429), { calls: 1, totalTokens: 15 }],
    ["is counted as unknown if it broke off", half, { calls: 2, totalTokens: undefined }],
    ["is counted as reported", [...half, finish("error")], { calls: 2, totalTokens: 30 }],
  ])("%s", async (_, fault, usage) => {
    const { model } = await serve(fault, says("whole"));
    const chain = new Chain(agent("a", { model, retry }));
    await chain.execute("x");
    expect(chain.usage).toMatchObject(usage);
  });

  it.each([400, 401, 404])("is not tried again after %i", async (status) => {
    const { model, requests } = await serve(refuses(status));
    await expect(agent("a", { model, retry }).run("x")).rejects.toMatchObject({
      code: "STEP_FAILED",
      cause: { statusCode: status },
    });
    expect(requests).toHaveLength(1);
  });

  it("is tried three times by default, with backoff, and for as long as Retry-After says", async () => {
    const { model, requests } = await serve(refuses(429, { "retry-after": "7" }), refuses(500));
    const clock = testClock({ patience: 20 });
    const chain = new Chain(agent("a", { model }), { clock });
    const delays = [];
    chain.on("step.retry", ({ delay }) => {
      delays.push(delay);
      setImmediate(() => clock.advance(delay));
    });
    expect(await chain.execute("x")).toBe(ChainStatus.ERROR);
    expect(delays).toEqual([7000, expect.toSatisfy((ms) => ms >= 1000 && ms <= 1250)]);
    expect(requests).toHaveLength(3);
  });

  it.each([1, 4])("is tried as often as the agent's retry says: %i", async (attempts) => {
    const { model, requests } = await serve(refuses(500));
    await expect(agent("a", { model, retry: { attempts, delay: 0 } }).run("x")).rejects.toThrow(
      /status 500/,
    );
    expect(requests).toHaveLength(attempts);
  });

  it("tells readers which pieces to discard", async () => {
    const { model } = await serve(half, says("whole"));
    const [first, second] = await collect(agent("a", { model, retry }).runStream("x"));
    expect([first.text, second.text, second.replaces]).toEqual(["half", "whole", first.id]);
  });

  it("is given up once it stalls, and its connection is closed", async () => {
    const closed = gate();
    const stall = (response) => {
      send(response, half);
      response.on("close", closed.wait);
    };
    const { model } = await serve(stall, says("whole"));
    const clock = testClock({ patience: 20 });
    const chain = new Chain(agent("a", { model, retry, stallTimeout: "10s" }), { clock });
    const [begun, retried] = [next(chain, "message.delta"), next(chain, "step.retry")];
    const result = chain.executeForResult("x");
    await begun;
    await new Promise(setImmediate);
    await clock.advance("10s");
    expect((await retried).error.message).toContain("stalled");
    expect((await result).text).toBe("whole");
    await closed.reached;
  });

  it("does not count a slow reader as a stall", async () => {
    const clock = testClock({ patience: 20 });
    const model = scriptedModel(["word ".repeat(5000)]);
    const stream = agent("a", { model, stallTimeout: "1s" }).runStream("x", { clock });
    let pieces = 0;
    for await (const _ of stream) if (pieces++ === 0) await clock.advance("1m");
    expect([pieces, model.calls.length]).toEqual([5000, 1]);
  });

  it("goes to each fallback in turn", async () => {
    const servers = [
      await serve(refuses(500)),
      await serve(refuses(401)),
      await serve(refuses(429, { "retry-after": "3600" })),
      await serve(says("spare")),
    ];
    const [model, ...fallback] = servers.map((server) => server.model);
    expect((await agent("a", { model, fallback, retry }).run("x")).text).toBe("spare");
    expect(servers.map(({ requests }) => requests.length)).toEqual([3, 1, 1, 1]);
  });

  it.each([true, false])(
    "stores no key or header, with recordRequests %s",
    async (recordRequests) => {
      const { model } = await serve(
        refuses(401, { "set-cookie": "cookie-value" }, `Bad key ${KEY} or tenant-secret`),
      );
      const file = join(scratch(), "chains.db");
      const flow = agent("a", { model, instructions: "private-instructions" });
      const runtime = runtimeFor({ flows: { flow }, store: sqlite(file), recordRequests });
      const chain = runtime.chain("flow", {
        modelOptions: { headers: { "x-tenant": "tenant-secret" } },
      });
      await chain.execute("x");
      expect(chain.error.message).toContain(
        'Model "compatible/m" answered with status 401: Bad key [hidden] or [hidden]',
      );
      await runtime.close();
      const stored = readFileSync(file, "latin1");
      expect(stored).toContain("Bad key");
      expect(stored).not.toMatch(/sk-test|tenant-secret|cookie-value/);
      expect(stored.includes("private-instructions")).toBe(recordRequests);
    },
  );
});

describe("a cancel", () => {
  it("closes the connection of a nested call, and starts nothing new", async () => {
    const closed = gate();
    const { model, requests } = await serve((response) => {
      send(response, half);
      response.on("close", closed.wait);
    });
    const talker = agent("a", { model, retry });
    for await (const _ of sequential(sequential(talker), talker).runStream("x")) break;
    await closed.reached;
    expect(requests).toHaveLength(1);
  });

  it("ends a retry delay", async () => {
    const { model, requests } = await serve(refuses(429, { "retry-after": "200" }));
    const chain = new Chain(agent("a", { model }));
    const waiting = next(chain, "step.retry");
    const running = chain.execute("x");
    await waiting;
    await chain.cancel();
    expect([await running, requests.length]).toEqual([ChainStatus.FINISHED_ABNORMAL, 1]);
  });
});

describe("odd servers", () => {
  const call = (id, name, args) =>
    chunk({ tool_calls: [{ index: 0, id, function: { name, arguments: args } }] });
  const run = async (events) => {
    const ran = [];
    const note = tool({ description: "Notes", run: (args) => ran.push(args) });
    const { model, requests } = await serve(events, says("done"));
    return {
      ran,
      requests,
      reply: await agent("a", { model, tools: { note, other: note } }).run("x"),
    };
  };

  it.each([
    ["note", '{"n":1}', ""],
    ["other", "", ""],
    ["note", "", '{"n":2}'],
    ["note", "", ""],
  ])(
    "two calls at one index that finish as stop both run: %s %j %j",
    async (name, first, second) => {
      const { ran, requests } = await run([
        call("a", "note", first),
        call("b", name, second),
        finish("stop"),
      ]);
      expect(ran).toEqual([first, second].map((text) => JSON.parse(text || "{}")));
      expect(requests[1].body.messages.slice(-2).map((message) => message.tool_call_id)).toEqual([
        "a",
        "b",
      ]);
    },
  );

  it.each([
    [
      "follow one another",
      [
        ["a", "note", ""],
        [null, null, '{"n":1}'],
        ["b", "note", ""],
        [null, null, '{"n":'],
        [null, null, "2}"],
      ],
      [1, 2],
    ],
    [
      "change their id with each piece",
      [
        ["a", "note", '{"n"'],
        ["b", "note", ":1}"],
      ],
      [1],
    ],
  ])("calls in pieces that %s are put together", async (_, pieces, numbers) => {
    const { ran } = await run([...pieces.map((piece) => call(...piece)), finish("tool_calls")]);
    expect(ran).toEqual(numbers.map((n) => ({ n })));
  });

  it("arguments that are not JSON go back to the model", async () => {
    const { ran, requests } = await run([call("a", "note", '{"n":'), finish("tool_calls")]);
    expect(ran).toEqual([]);
    expect(requests[1].body.messages.at(-1).content).toContain('They were: {"n":');
  });

  it("a call in a reply cut by the token limit does not run, and the cut is visible", async () => {
    const { ran, reply } = await run([...half, call("a", "note", ""), finish("length")]);
    expect([ran, reply.text, reply.finishReason]).toEqual([[], "half", "length"]);
  });

  it("a refusal is visible", async () => {
    const { reply } = await run([chunk({ refusal: "I will not." }), finish()]);
    expect([reply.text, reply.finishReason]).toEqual(["I will not.", "refusal"]);
  });

  it.each([
    ["\n<think>a < b </th</think>\n\nUse <think> tags", "a < b </th", "Use <think> tags"],
    [" <thin ice", "", " <thin ice"],
    ["<thi", "", "<thi"],
    ["<think>never ends</", "never ends</", ""],
  ])("%j reads the same wherever it is split", async (whole, reasoning, text) => {
    const splits = [
      [...whole],
      ...[...whole].map((_, at) => [whole.slice(0, at), whole.slice(at)]),
    ];
    const { model } = await serve(...splits.map((pieces) => says(...pieces)));
    for (const _ of splits) {
      const stream = agent("a", { model }).runStream("x");
      const pieces = await collect(stream);
      for (const parts of [pieces.flatMap(({ parts }) => parts), (await stream.result).parts]) {
        const joined = (type) =>
          parts.map((part) => (part.type === type ? part.text : "")).join("");
        expect([joined("reasoning"), joined("text")]).toEqual([reasoning, text]);
      }
    }
  });
});

describe("limits", () => {
  it("bound the calls in flight across chains, and a cancelled call gives up its place", async () => {
    const held = gate();
    const scripted = scriptedModel(() => held.wait());
    const chains = [1, 2, 3, 4].map(
      () => new Chain(agent("a", { model: model(scripted, { concurrency: 2 }) })),
    );
    const all = Promise.all(chains.map((chain) => chain.execute("x")));
    await expect.poll(() => scripted.calls.length).toBe(2);
    await chains[2].cancel();
    expect(scripted.calls).toHaveLength(2);
    await chains[0].cancel();
    await expect.poll(() => scripted.calls.length).toBe(3);
    held.open("ok");
    expect(await all).toEqual([11, 10, 11, 10]);
  });

  it("bound the calls in any minute", async () => {
    const clock = testClock({ patience: 20 });
    const start = clock.now();
    const scripted = scriptedModel(() => String((clock.now() - start) / 1000));
    const result = forEach(agent("a", { model: model(scripted, { callsPerMinute: 2 }) })).run(
      [1, 2, 3, 4, 5],
      { clock },
    );
    for (const count of [2, 4]) {
      await expect.poll(() => scripted.calls.length).toBe(count);
      await clock.advance("1m");
    }
    expect((await result).map(String)).toEqual(["0", "0", "60", "60", "120"]);
  });
});

describe.each([
  ["openai/m", (options) => model("openai/m", options)],
  ["compatible/m", (options) => model("compatible/m", options)],
  ["an OpenAI provider object", (options) => createOpenAI(options).chat("m")],
  [
    "a compatible provider object",
    (options) => createOpenAICompatible({ name: "x", ...options })("m"),
  ],
])("a chat-completions server behind %s", (_, make) => {
  const piece = (id, name, args) =>
    chunk({ tool_calls: [{ index: 0, id, function: { name, arguments: args } }] });

  it("has each of its calls at one index run with its own arguments", async () => {
    const first = [piece("a", "note", ""), piece(null, null, '{"n":1}')];
    const second = [piece("b", "note", ""), piece(null, null, '{"n":2}')];
    const { baseURL } = await serve(
      [...first, ...second, piece("c", "note", ""), finish()],
      says("done"),
    );
    const ran = [];
    const note = tool({ description: "Notes", run: (args) => ran.push(args) });
    await agent("a", { model: make({ baseURL, apiKey: KEY }), tools: { note } }).run("x");
    expect(ran).toEqual([{ n: 1 }, { n: 2 }, {}]);
  });

  it("has its reasoning read once, apart from the text", async () => {
    const thoughts = ["Let me ", "see."].map((text) =>
      chunk({ content: "", reasoning_content: text }),
    );
    const { baseURL } = await serve([...thoughts, ...says("Four.")]);
    const { parts } = await agent("a", { model: make({ baseURL, apiKey: KEY }) }).run("x");
    expect(parts).toEqual([
      { type: "reasoning", text: "Let me see." },
      { type: "text", text: "Four." },
    ]);
  });
});
