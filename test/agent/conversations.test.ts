import { statSync } from "node:fs";
import { join } from "node:path";
import { agent, Chain, loop, Message, Prompt, sequential, tool } from "batonflow";
import { sqlite } from "batonflow/sqlite";
import { expect, it } from "vitest";
import { HOMES, runtimeFor, scratch } from "../support/harness.js";
import { calls, PNG, payer, scriptedModel, transcript } from "./support.js";

const chat = (talker, times) =>
  loop(
    sequential((_, ctx) => `q${ctx.iteration}`, talker),
    { times },
  );

it("reads and extends a list in memory, also one that came as JSON", async () => {
  const model = scriptedModel(["a0", "a1"]);
  const memory = { c: ["hi", { role: "assistant", content: "hello" }] };
  const chain = new Chain(chat(agent("a", { model, conversation: "c" }), 2), { memory });
  await chain.execute();
  expect(transcript(model.calls[1].messages)).toEqual([
    "user: hi",
    "assistant: hello",
    "user: q0",
    "assistant: a0",
    "user: q1",
  ]);
  expect(chain.memory.get("c")).toHaveLength(6);
});

it("holds a reply once when two agents share it", async () => {
  const model = scriptedModel(["draft", "review"]);
  const chain = new Chain(
    sequential(agent("a", { model, conversation: "c" }), agent("b", { model, conversation: "c" })),
  );
  await chain.execute("write");
  expect(transcript(model.calls[1].messages)).toEqual(["user: write", "user: draft"]);
  expect(transcript(chain.memory.get("c"))).toEqual([
    "user: write",
    "assistant: draft",
    "assistant: review",
  ]);
});

it("says what is wrong with a list that holds something else", async () => {
  const flow = agent("a", { model: scriptedModel(["x"]), conversation: "c" });
  await expect(flow.run("x", { memory: { c: [1] } })).rejects.toThrow(
    /Memory "c" must be a list of Messages/,
  );
});

it.each([0, 1, 2, 3, 4, 5, 6, 7, 9])(
  "never parts a call from its result in a window of %i",
  async (window) => {
    const model = scriptedModel(({ messages }) =>
      messages.at(-1).role === "tool" ? "paid" : calls(["pay", { amount: 1 }]),
    );
    const talker = agent("a", {
      model,
      tools: { pay: payer().pay },
      conversation: { key: "c", window },
    });
    await chat(talker, 4).run(undefined, { memory: { c: [new Message("system", "rules")] } });
    for (const { messages } of model.calls) {
      const ids = (type) =>
        messages.flatMap(({ parts }) =>
          parts.filter((part) => part.type === type).map(({ callId }) => callId),
        );
      expect(ids("tool-result")).toEqual(ids("tool-call"));
      expect(messages[0].text).toBe("rules");
      expect(messages.findLastIndex(({ role }) => role === "user") - 1).toBeLessThanOrEqual(window);
    }
  },
);

it.each(HOMES)("sends a summary of what left the window, written once, $name", async ({ make }) => {
  const summarize = scriptedModel(["S1", "S2"]);
  const model = scriptedModel(({ messages }) =>
    messages.at(-1).text === "q3" ? calls(["pay", { amount: 1 }]) : "a",
  );
  const tools = { pay: payer({ approval: true }).pay };
  const { chain, reopen } = make(
    chat(agent("a", { model, tools, conversation: { key: "c", window: 4, summarize } }), 5),
  );
  await chain.execute();
  const later = await reopen();
  await later.resume({ approved: true });
  expect(summarize.calls.map(({ messages }) => messages[1].text)).toEqual([
    "user: q0\nassistant: a\nuser: q1\nassistant: a",
    expect.stringMatching(/^Summary so far: S1\nuser: q2[\s\S]*pay returned: paid 1/),
  ]);
  expect(transcript(model.calls[3].messages)).toEqual([
    expect.stringContaining("S1"),
    "user: q2",
    "assistant: a",
    "user: q3",
  ]);
  expect(transcript(model.calls.at(-1).messages)).toEqual([
    expect.stringContaining("S2"),
    "assistant: a",
    "user: q4",
  ]);
  expect(later.memory.get("c")).toHaveLength(12);
});

it("stores a long conversation in space that grows with its length alone", async () => {
  const sizeAfter = async (turns) => {
    let turn = 0;
    const model = scriptedModel(() => `${turn++}`.padEnd(1000, "x"));
    const file = join(scratch(), "chains.db");
    const flow = chat(agent("a", { model, conversation: "c" }), turns);
    const runtime = runtimeFor({ flows: { flow }, store: sqlite(file) });
    await runtime.chain("flow").executeForResult();
    await runtime.close();
    return statSync(file).size;
  };
  expect(await sizeAfter(200)).toBeLessThan(2.1 * (await sizeAfter(100)));
});

it("keeps its order when one Message is said again", async () => {
  const model = scriptedModel(["one", "two"]);
  const again = new Message("user", "next");
  const talk = agent("a", { model, conversation: "c" });
  const chain = new Chain(
    loop(
      sequential(() => again, talk),
      { times: 2 },
    ),
  );
  await chain.execute();
  const said = ["user: next", "assistant: one", "user: next"];
  expect(transcript(model.calls[1].messages)).toEqual(said);
  expect(transcript(chain.memory.get("c"))).toEqual([...said, "assistant: two"]);
});

it("keeps the files and calls of a history that went through JSON", async () => {
  const photo = { type: "file", mediaType: "image/png", data: Buffer.from(PNG, "base64") };
  const model = scriptedModel([calls(["pay", { amount: 1 }]), "a0", "a1"]);
  const talker = agent("a", { model, tools: { pay: payer().pay }, conversation: "c" });
  const first = new Chain(talker);
  await first.execute(new Message("user", [photo]));
  await talker.run("And?", { memory: JSON.parse(JSON.stringify({ c: first.memory.get("c") })) });
  const parts = model.calls[2].messages.flatMap(({ parts }) => parts);
  expect(parts.map(({ type }) => type)).toEqual([
    "file",
    "tool-call",
    "tool-result",
    "text",
    "text",
  ]);
  expect(Buffer.from(parts[0].data)).toEqual(photo.data);
});

it.each(HOMES)("keeps the turn in which a tool leaves the loop, $name", async ({ make }) => {
  const leave = tool({ description: "Ends the chat", run: (_, ctx) => ctx.exitLoop("bye") });
  const model = scriptedModel([calls(["leave"])]);
  const { chain } = make(chat(agent("a", { model, tools: { leave }, conversation: "c" }), 3));
  expect(await chain.executeForResult()).toBe("bye");
  const history = chain.memory.get("c");
  expect(history.map(({ role }) => role)).toEqual(["user", "assistant", "tool"]);
  expect(history[2].parts).toMatchObject([{ result: "bye", isError: false }]);
});

it.each(HOMES)(
  "writes a question before what an agent among the tools says, $name",
  async ({ make }) => {
    const shared = { conversation: "c" };
    const inner = agent("inner", { ...shared, model: scriptedModel(["inner answer"]) });
    const turns = [
      calls(["inner", { input: "inner question" }]),
      calls(["pay", { amount: 1 }]),
      "answer",
    ];
    const tools = { inner, pay: payer({ approval: true }).pay };
    const { chain, reopen } = make(agent("a", { ...shared, model: scriptedModel(turns), tools }));
    await chain.execute("question");
    const resumed = await reopen();
    await resumed.resume({ approved: true });
    const said = resumed.memory.get("c").flatMap(({ text }) => text || []);
    expect(said).toEqual(["question", "inner question", "inner answer", "answer"]);
  },
);

it.each([
  ["a Message", (message) => message],
  ["a Prompt", (message) => Prompt.from(message)],
  ["a list", (message) => ["Hello.", message]],
  ["a field", (message) => ({ ticket: 7, message })],
])("keeps the files of an input that went through JSON as %s", async (_, wrap) => {
  const photo = { type: "file", mediaType: "image/png", data: Buffer.from(PNG, "base64") };
  const message = new Message("system", [{ type: "text", text: "Look." }, photo]);
  const model = scriptedModel(["ok"]);
  await agent("a", { model }).run(JSON.parse(JSON.stringify(wrap(message))));
  const { role, text, parts } = model.calls[0].messages.at(-1);
  expect(role).toBe("user");
  expect(text).toMatch(/^(Look\.|\{"ticket":7,"message":"Look\."\})$/);
  expect(Buffer.from(parts[1].data)).toEqual(photo.data);
});

it("gives middleware copies of a stored conversation's messages", async () => {
  const call = { type: "tool-call", callId: "1", name: "pay", arguments: { card: "4242" } };
  const result = { type: "tool-result", callId: "1", name: "pay", result: "ok" };
  const messages = [
    new Message("user", "Pay"),
    new Message("assistant", [call]),
    new Message("tool", [result]),
  ];
  const spoil = ({ kind, input }, next) => {
    if (kind === "model") input.messages[1].parts[0].arguments.card = "****";
    return next();
  };
  const flow = agent("a", { model: scriptedModel(["Done."]), conversation: "messages" });
  const chain = runtimeFor({ flows: { flow }, middleware: [spoil] }).chain("flow", {
    memory: { messages },
  });
  await chain.executeForResult("Thanks");
  expect(chain.memory.get("messages")[1].parts).toEqual([call]);
});
