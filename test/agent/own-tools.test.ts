// Tools made for the AI SDK, and tools that a provider runs.
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { jsonSchema, tool } from "ai";
import { agent, Chain } from "batonflow";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { HOMES } from "../support/harness.js";
import { PAGE } from "./strict/replies.js";
import { calls, PNG, resultsSent, scriptedModel, serve } from "./support.js";

describe("an AI SDK tool", () => {
  it.each(HOMES)("waits for the approval that it needs, $name", async ({ make }) => {
    const ran = [];
    const pay = tool({
      description: "Pays",
      inputSchema: z.object({ amount: z.number() }),
      needsApproval: ({ amount }) => amount > 50,
      execute: ({ amount }, { toolCallId, messages, abortSignal }) =>
        ran.push([amount, typeof toolCallId, messages[0].role, abortSignal.aborted]),
    });
    const model = scriptedModel([calls(["pay", { amount: 5 }], ["pay", { amount: 80 }]), "done"]);
    const { chain, reopen } = make(agent("a", { model, tools: { pay } }));
    await chain.execute("x");
    expect(ran).toEqual([[5, "string", "user", false]]);
    expect(chain.requests).toMatchObject([{ details: { arguments: { amount: 80 } } }]);
    await (await reopen()).resume({ approved: true });
    expect(ran.map(([amount]) => amount)).toEqual([5, 80]);
  });

  it("gives the last value that it yields, and checks arguments by jsonSchema()", async () => {
    const count = tool({
      inputSchema: jsonSchema({ type: "object", properties: { to: { type: "integer" } } }),
      async *execute({ to }) {
        for (let n = 1; n <= to; n++) yield { n };
      },
    });
    const model = scriptedModel([calls(["count", { to: 3 }], ["count", { to: "x" }]), "done"]);
    await agent("a", { model, tools: { count } }).run("x");
    expect(resultsSent(model)).toMatchObject([{ result: '{"n":3}' }, { isError: true }]);
  });

  it("shows the model its toModelOutput, and listeners its result", async () => {
    const shoot = tool({
      inputSchema: z.object({}),
      execute: () => ({ png: PNG }),
      toModelOutput: ({ output }) => ({
        type: "content",
        value: [
          { type: "text", text: "A photo" },
          { type: "image-data", mediaType: "image/png", data: output.png },
        ],
      }),
    });
    const model = scriptedModel([calls(["shoot"]), "done"]);
    const chain = new Chain(agent("a", { model, tools: { shoot } }));
    const heard = [];
    chain.on("tool.result", ({ result }) => heard.push(result));
    await chain.executeForResult("x");
    expect(heard).toEqual([{ png: PNG }]);
    expect(resultsSent(model)).toMatchObject([{ result: "A photo" }]);
    expect(model.calls[1].messages.at(-1).parts[1]).toMatchObject({ type: "file", data: PNG });
  });

  it.each([
    [{ approval: true, execute() {} }, 'has "approval"'],
    [{}, "needs an execute function"],
  ])("is refused if it would not do what it seems to: %#", (fields, message) => {
    const tools = { t: { inputSchema: z.object({}), ...fields } };
    expect(() => agent("a", { model: scriptedModel([]), tools })).toThrow(message);
  });
});

describe("a tool that the provider runs", () => {
  const claude = { web_search: anthropic.tools.webSearch_20250305() };

  it.each([
    ["Claude 4.5", claude, "anthropic"],
    ["OpenAI Responses", { web_search: openai.tools.webSearch() }, "openai"],
  ])("leaves its call and sources in the reply of %s", async (provider, tools, runBy) => {
    const server = await serve({ search: "tides", text: "High at noon." });
    const { chain, reopen } = HOMES[2].make(agent("a", { model: server.modelOf(provider), tools }));
    await chain.execute("x");
    const { parts, text } = (await reopen()).result;
    const ofType = (type) => parts.find((part) => part.type === type);
    expect(server.requests).toHaveLength(1);
    expect(server.requests[0].body.tools[0].type).toMatch(/^web_search/);
    expect(text).toBe("High at noon.");
    expect(ofType("tool-call")).toMatchObject({ name: "web_search", runBy });
    expect(ofType("tool-result")).toMatchObject({ name: "web_search", runBy });
    expect(ofType("source")).toMatchObject(PAGE);
  });

  it("may pause the reply, which is sent back until it is whole", async () => {
    const paused = { text: "Searching. ", search: "tides", finish: "pause_turn" };
    const server = await serve(paused, { text: "High at noon." });
    const chain = new Chain(agent("a", { model: server.modelOf("Claude 4.5"), tools: claude }));
    expect((await chain.executeForResult("x")).text).toBe("Searching. High at noon.");
    expect(server.requests[1].body.messages.map(({ role }) => role)).toEqual(["user", "assistant"]);
    expect(chain.usage.calls).toBe(2);
  });
});
