// What each provider is sent. The server fails a test whose request the provider would refuse.
import { agent, Chain, Message, parallel, sequential, step, tool } from "batonflow";
import { model } from "batonflow/models";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { PROVIDERS as NAMED } from "../../src/models/providers.js";
import { HOMES } from "../support/harness.js";
import { KEY, PNG, PROVIDERS, payer, serve } from "./support.js";

const Tree = z.object({
  name: z.string(),
  get children() {
    return z.array(Tree);
  },
});
const Shape = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("dot") }),
  z.object({ kind: z.literal("line"), length: z.number() }),
]);

/** Each schema, with a value that fits it. */
const SCHEMAS = {
  address: [z.url(), "https://example.com/"],
  day: [z.iso.date(), "2031-05-03"],
  email: [z.email(), "a@example.com"],
  pattern: [z.string().regex(/(?=\w)\d+\p{L}/u), "12é"],
  long: [z.string().max(50_000), "text"],
  tuple: [z.tuple([z.number(), z.string()]), [1, "a"]],
  openTuple: [z.tuple([z.string()], z.number()), ["a", 1, 2]],
  record: [z.record(z.string(), z.number()), { a: 1 }],
  anything: [z.any().describe("Any value"), "x"],
  nullable: [z.number().nullable().describe("A count"), null],
  withDefault: [z.number().default(3), 4],
  mixedChoice: [z.literal([1, "one", null]), "one"],
  both: [z.object({ a: z.number() }).and(z.object({ b: z.number() })), { a: 1, b: 2 }],
  union: [Shape, { kind: "line", length: 2 }],
  recursion: [Tree, { name: "a", children: [{ name: "b", children: [] }] }],
};

const sentText = ({ body }) => JSON.stringify(body);
const user = (...parts) => new Message("user", parts);

describe.each(Object.keys(PROVIDERS))("%s", (provider) => {
  it("takes any schema for a tool and for an output", async () => {
    for (const [name, [schema, value]] of Object.entries(SCHEMAS)) {
      const args = { field: value };
      const server = await serve({ calls: [{ name: "t", args }] }, { text: JSON.stringify(args) });
      const input = z.object({ field: schema });
      const got = [];
      const t = tool({ description: "A tool", input, run: (given) => got.push(given) });
      const options = { model: server.modelOf(provider) };
      await agent("a", { ...options, tools: { t } }).run("x");
      expect(got, name).toEqual([args]);
      expect(await agent("a", { ...options, output: input }).run("x"), name).toEqual(args);
    }
  });

  it("takes a union at the top of a JSON Schema, and the arguments are still checked", async () => {
    const by = (name) => ({ properties: { [name]: { type: "string" } }, required: [name] });
    const input = { type: "object", anyOf: [by("id"), by("title")] };
    const calls = [{}, { title: "Tides" }].map((args) => ({ name: "find", args }));
    const server = await serve({ calls }, { text: "ok" });
    const got = [];
    const find = tool({ description: "Finds", input, run: (args) => got.push(args) });
    await agent("a", { model: server.modelOf(provider), tools: { find } }).run("x");
    expect(got).toEqual([{ title: "Tides" }]);
    expect(sentText(server.requests[0])).toContain('"title":{"type":"string"}');
  });

  it("runs tools and then gives its output, and sees that output's descriptions", async () => {
    const { pay, paid } = payer();
    const call = { name: "pay", args: { amount: 5 } };
    const server = await serve({ calls: [call] }, { text: "Paid." }, { text: '{"total":5}' });
    const output = z.object({ total: z.number().describe("In whole euros") });
    const clerk = agent("a", { model: server.modelOf(provider), tools: { pay }, output });
    expect(await clerk.run("x")).toEqual({ total: 5 });
    expect(paid).toEqual([5]);
    expect(sentText(server.requests[0])).toContain("In whole euros");
  });

  it("is made to call a tool once by toolChoice", async () => {
    const { pay, paid } = payer();
    const call = { name: "pay", args: { amount: 5 } };
    const server = await serve({ text: "No need." }, { calls: [call] }, { text: "Paid." });
    const toolChoice = { type: "tool", toolName: "pay" };
    const clerk = agent("a", { model: server.modelOf(provider), tools: { pay }, toolChoice });
    expect((await clerk.run("x")).text).toBe("Paid.");
    expect(paid).toEqual([5]);
    const demands = /"tool_choice":\{"type":"(tool|function)"|"mode":"ANY"|Call the tool/;
    expect(sentText(server.requests[0])).toMatch(demands);
    expect(server.requests[2].body.tool_choice?.type ?? "auto").toBe("auto");
  });

  it("takes any schema for a strict tool", async () => {
    const limited = z.array(z.number().min(1)).min(2);
    for (const field of [limited, ...Object.values(SCHEMAS).map(([schema]) => schema)]) {
      const server = await serve({ text: "ok" });
      const t = { strict: true, inputSchema: z.object({ field }), execute() {} };
      const reply = await agent("a", { model: server.modelOf(provider), tools: { t } }).run("x");
      expect(reply.text).toBe("ok");
    }
  });

  it("reads text files, in the encoding that they have", async () => {
    const server = await serve({ text: "ok" });
    const files = [
      { mediaType: "text/csv", data: Buffer.from("café,1"), filename: "a.csv" },
      { mediaType: "application/json", data: btoa('{"naive":2}') },
      { mediaType: "text/plain", data: Buffer.from("\ufeffseñor", "utf16le") },
    ].map((file) => ({ type: "file", ...file }));
    await agent("a", { model: server.modelOf(provider) }).run(user(...files));
    expect(sentText(server.requests[0])).toMatch(/a\.csv.*café,1.*naive.*señor/);
  });

  it("is shown an image that came through a join, as the type that it really is", async () => {
    const server = await serve({ text: "ok" });
    const photo = step("photo", () => user({ type: "file", mediaType: "image/jpg", data: PNG }));
    const join = parallel({ photo, note: step("note", () => "Look.") });
    await sequential(join, agent("a", { model: server.modelOf(provider) })).run("x");
    expect(sentText(server.requests[0])).toMatch(/image\/png.{1,12}iVBOR/);
  });

  it("runs a tool whatever its name is", async () => {
    for (const name of ["2fa", "constructor"]) {
      const { pay, paid } = payer();
      const offered = ({ body }) =>
        /"name":"(_?(2fa|constructor))"/.exec(JSON.stringify(body.tools))[1];
      const server = await serve(
        (_, request) => ({ calls: [{ name: offered(request), args: { amount: 1 } }] }),
        { text: "ok" },
      );
      await agent("a", { model: server.modelOf(provider), tools: { [name]: pay } }).run("x");
      expect(paid).toEqual([1]);
    }
  });
});

describe("openai", () => {
  it.each([
    [undefined, "responses"],
    ["https://api.openai.com/v1", "responses"],
    ["https://eu.api.openai.com/v1", "responses"],
    ["https://api.openai.com.example.com/v1", "chat"],
    ["http://127.0.0.1:8000/v1", "chat"],
  ])("at %s uses %s", (address, api) => {
    expect(NAMED.get("openai").apiAt(address)).toBe(api);
  });

  it("takes the api that it is given, and no other provider does", async () => {
    const { baseURL, requests } = await serve({ text: "ok" });
    for (const api of [undefined, "chat", "responses"]) {
      await agent("a", { model: model("openai/gpt-5", { baseURL, apiKey: KEY, api }) }).run("x");
    }
    expect(requests.map(({ url }) => url)).toEqual([
      "/chat/completions",
      "/chat/completions",
      "/responses",
    ]);
    expect(() => model("ollama/m", { api: "chat" })).toThrow("only for");
    expect(() => model("openai/m", { api: "completions" })).toThrow("must be");
  });

  it("stores nothing with OpenAI, and carries reasoning across a stored pause", async () => {
    const calls = [{ name: "pay", args: { amount: 1 } }];
    const server = await serve({ think: "Hm.", calls }, { text: "ok" });
    const tools = { pay: payer({ approval: true }).pay };
    const { chain, reopen } = HOMES[2].make(
      agent("a", { model: server.modelOf("OpenAI Responses"), tools }),
    );
    await chain.execute("x");
    await (await reopen()).resume({ approved: true });
    expect(server.requests.map(({ body }) => body.store)).toEqual([false, false]);
    expect(server.requests[1].body.input[1]).toMatchObject({
      type: "reasoning",
      encrypted_content: "sealed Hm.",
    });
  });
});

it("sends Ollama earlier reasoning in the field that it reads", async () => {
  const calls = [{ name: "pay", args: { amount: 1 } }];
  const server = await serve({ think: "Hm.", calls }, { text: "ok" });
  await agent("a", { model: server.modelOf("Ollama"), tools: { pay: payer().pay } }).run("x");
  expect(server.requests[1].body.messages[1].reasoning).toBe("Hm.");
});

it("fails on a file that the model is asked about and cannot take, and names it in later turns", async () => {
  const server = await serve({ text: "ok" });
  const photo = user({ type: "file", mediaType: "image/png", data: "https://example.com/a.png" });
  const talker = agent("a", { model: server.modelOf("Ollama"), conversation: "history" });
  await expect(talker.run(photo)).rejects.toThrow("Download the file and pass its bytes");
  expect(server.requests).toEqual([]);

  const chain = new Chain(talker, {
    memory: { history: [photo, new Message("assistant", "Nice.")] },
  });
  const warnings = [];
  chain.on("model.warning", ({ message }) => warnings.push(message));
  await chain.executeForResult("Thanks.");
  expect(sentText(server.requests[0])).toContain("a file that cannot be shown");
  expect(warnings).toEqual([expect.stringContaining("A file was left out")]);
});

it("merges a run's headers and provider options into the agent's, and reports what a provider ignores", async () => {
  const server = await serve({ text: "ok" });
  const own = {
    topK: 5,
    headers: { "x-team": "a", "X-Trace": "old" },
    providerOptions: { openai: { user: "u", serviceTier: "auto" } },
  };
  const modelOptions = {
    headers: { "x-trace": "new" },
    providerOptions: { openai: { user: "v" } },
  };
  const chain = new Chain(agent("a", { model: server.modelOf("OpenAI Chat"), modelOptions: own }), {
    modelOptions,
  });
  const warnings = [];
  chain.on("model.warning", ({ model, message }) => warnings.push([model, message]));
  await chain.executeForResult("x");
  expect(server.requests[0]).toMatchObject({
    headers: { "x-team": "a", "x-trace": "new" },
    body: { user: "v", service_tier: "auto" },
  });
  expect(warnings).toEqual([["openai/gpt-4.1", "topK is not supported"]]);
});

it("sends OpenAI a reply that a history holds twice without its ids the second time", async () => {
  const server = await serve({ think: "Hm.", text: "Once." });
  const talker = agent("a", { model: server.modelOf("OpenAI Responses"), conversation: "history" });
  const reply = await talker.run("x");
  await talker.run("z", { memory: { history: ["x", reply, "y", reply] } });
  const { input } = server.requests[1].body;
  expect(input.map(({ role, type }) => role ?? type).join(" ")).toBe(
    "user reasoning assistant user assistant user",
  );
});

it.each([
  ["in an ArrayBuffer", { mediaType: "text/csv", data: new TextEncoder().encode("id:a,b").buffer }],
  ["given as its words", { mediaType: "text/csv", data: "id:a,b\n1,2" }],
  [
    "known by its name",
    { mediaType: "application/vnd.ms-excel", filename: "a.CSV", data: btoa("id:a,b") },
  ],
])("sends a text file %s", async (_, file) => {
  const { model, requests } = await serve({ text: "ok" });
  await agent("a", { model }).run(user({ type: "file", ...file }));
  expect(requests[0].body.messages[0].content).toContain("id:a,b");
});

it("runs a tool named json beside an output that Claude is asked for by a tool", async () => {
  const server = await serve((_, { body }) =>
    body.messages.length === 1
      ? { calls: [{ name: body.tools[0].name, args: { amount: 5 } }] }
      : { calls: [{ name: "json", args: { value: 1 } }] },
  );
  const { pay, paid } = payer();
  const output = z.record(z.string(), z.number());
  const clerk = agent("a", { model: server.modelOf("Claude 4.5"), tools: { json: pay }, output });
  expect(await clerk.run("x")).toEqual({ value: 1 });
  expect(paid).toEqual([5]);
});
