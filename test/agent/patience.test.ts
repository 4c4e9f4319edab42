// A healthy call is not given up, and a reply that says nothing is not an answer.
import { agent, ChainStatus, tool } from "batonflow";
import { testClock } from "batonflow/testing";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { expect, it, onTestFinished } from "vitest";
import { runtimeFor, STORES } from "../support/harness.js";
import { payer, refuses, says, send, serve } from "./support.js";

const retry = { delay: 0 };

const answers = (status, body) => (response) => void response.writeHead(status).end(body);

it.each([
  ["llama.cpp", "unheard_of"],
  ["llama.cpp", "tool_calls"],
  ["Claude 4.5", "unheard_of"],
  ["Gemini 3", "MALFORMED_FUNCTION_CALL"],
])("asks %s again after an empty reply that ends with %s", async (provider, finish) => {
  const server = await serve({ finish }, { text: "whole" });
  const reply = await agent("a", { model: server.modelOf(provider), retry }).run("x");
  expect(reply.text).toBe("whole");
});

it.each([
  ["llama.cpp", "model_length", "length"],
  ["llama.cpp", "MAX_TOKENS", "length"],
  ["llama.cpp", "sensitive", "refusal"],
  ["llama.cpp", "network_error", "stop"],
  ["Claude 5.5", "schema_enforcement_failed", "stop"],
])(
  "does not take half a reply from %s that ends with %s for a whole one",
  async (provider, finish, ending) => {
    const server = await serve({ text: "half", finish }, { text: "whole" });
    const reply = await agent("a", { model: server.modelOf(provider), retry }).run("x");
    expect([reply.text, reply.finishReason]).toEqual([
      ending === "stop" ? "whole" : "half",
      ending,
    ]);
  },
);

it("tells a model that the agent it called was cut short", async () => {
  const call = { name: "inner", args: { input: "x" } };
  const { model, requests } = await serve(
    { calls: [call] },
    { text: "Ha", finish: "length" },
    { text: "ok" },
  );
  await agent("a", { model, tools: { inner: agent("inner", { model }) } }).run("x");
  expect(requests[2].body.messages.at(-1).content).toContain("cut by the token limit");
});

it("reads the wait from the body of Gemini's 429", async () => {
  const details = [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "41.5s" }];
  const error = { code: 429, message: "Quota", status: "RESOURCE_EXHAUSTED", details };
  const server = await serve(answers(429, JSON.stringify({ error })));
  const once = agent("a", { model: server.modelOf("Gemini 3"), retry: { attempts: 1 } });
  await expect(once.run("x")).rejects.toMatchObject({ cause: { retryAfter: 41_500 } });
});

it.each([
  ['{"error":{"code":400,"message":"too long"}}', "too long"],
  ['{"detail":"too long"}', "too long"],
  ["too long\n", "too long"],
  ["<html>...</html>", "Bad Request"],
])("gives the reason in a refusal of another form: %s", async (body, reason) => {
  const server = await serve(answers(400, body));
  const failing = agent("a", { model: server.modelOf("Claude 4.5") }).run("x");
  await expect(failing).rejects.toThrow(`status 400: ${reason}`);
});

it.each([
  [
    "Claude 4.5",
    [{ type: "message_start", message: { id: "m", usage: { input_tokens: 1 } } }],
    'data: {"type":"ping"}\n\n',
  ],
  ["llama.cpp", [], ": still here\n\n"],
])("takes the pings of %s as signs of life", async (provider, opening, ping) => {
  const clock = testClock({ patience: 20 });
  const think = async (response) => {
    send(response, opening);
    for (let pings = 0; pings < 4; pings++) {
      response.write(ping);
      await expect.poll(() => heard).toBeGreaterThan(opening.length + pings);
      await clock.advance("6s");
    }
    return { text: "whole" };
  };
  const server = await serve(think);
  const inner = server.modelOf(provider);
  let heard = 0;
  const counter = new TransformStream({
    transform(part, output) {
      if (part.type === "raw") heard++;
      output.enqueue(part);
    },
  });
  const doStream = async (options) => {
    return { stream: (await inner.doStream(options)).stream.pipeThrough(counter) };
  };
  const thinker = agent("a", {
    model: { ...inner, doStream },
    stallTimeout: "10s",
    retry: { attempts: 1 },
  });
  expect((await thinker.run("x", { clock })).text).toBe("whole");
});

it("lifts the limit that fetch puts on silence", async () => {
  const limits = [];
  const original = getGlobalDispatcher();
  const watched = new Agent().compose((dispatch) => (options, handler) => {
    limits.push([options.headersTimeout, options.bodyTimeout]);
    return dispatch(options, handler);
  });
  setGlobalDispatcher(watched);
  onTestFinished(() => setGlobalDispatcher(original));
  const server = await serve({ text: "ok" });
  const providers = ["llama.cpp", "OpenAI Responses", "Claude 4.5", "Gemini 3"];
  for (const provider of providers) await agent("a", { model: server.modelOf(provider) }).run("x");
  expect(limits).toEqual(providers.map(() => [0, 0]));
});

it("lets a worker give up a chain during a long Retry-After, and repeats nothing", async () => {
  const { pay, paid } = payer();
  const call = (name, args) => ({ calls: [{ name, args }] });
  const { model, requests } = await serve(
    call("pay", { amount: 1 }),
    call("inner", { input: "x" }),
    refuses(429, { "retry-after": "200" }),
    says("done"),
  );
  const entries = [];
  const instructions = (_, { signal }) => `Entry ${entries.push(signal)}`;
  const inner = tool({ description: "Helps", run: agent("inner", { model }) });
  const flow = agent("a", { model, instructions, tools: { pay, inner }, conversation: "c" });
  const clock = testClock();
  const runtime = runtimeFor({ flows: { flow }, store: STORES[0].connect()(), clock, lease: 1500 });
  runtime.work();
  const chain = runtime.chain("flow");
  await chain.execute("x", { wait: false });
  await expect.poll(() => entries[0]?.aborted).toBe(true);
  await clock.advance("200s");
  await expect.poll(() => chain.refresh()).toBe(ChainStatus.FINISHED_NORMAL);
  expect([entries.length, paid, requests.length]).toEqual([2, [1], 5]);
  const roles = chain.memory.get("c").map(({ role }) => role);
  expect(roles.join(" ")).toBe("user assistant tool assistant tool assistant");
});
