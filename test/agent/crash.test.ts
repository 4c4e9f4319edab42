import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { scratch } from "../support/harness.js";
import { chunk, finish, node, says, serve } from "./support.js";

it("resumes after a kill between two tool calls, and repeats no model call", async () => {
  const tool_calls = ["first", "second"].map((name, index) => ({
    index,
    id: name,
    function: { name, arguments: "{}" },
  }));
  const { baseURL, requests } = await serve(
    [chunk({ tool_calls }), finish("tool_calls")],
    says("done"),
  );
  const folder = scratch();
  const args = ["test/agent/fixtures/killed-agent.mjs", folder, baseURL];
  expect((await node([...args, "die"])).signal).toBe("SIGKILL");
  const { stdout } = await node(args);
  expect(JSON.parse(stdout)).toMatchObject({ text: "done", usage: { calls: 2, totalTokens: 30 } });
  expect(requests).toHaveLength(2);
  expect(readFileSync(`${folder}/effects`, "utf8")).toBe("first\nsecond\n");
});
