import { randomUUID } from "node:crypto";
import { readFileSync, realpathSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createServer as everything } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import { agent, Chain } from "batonflow";
import { mcp } from "batonflow/mcp";
import { expect, it, onTestFinished } from "vitest";
import { scratch } from "../support/harness.js";
import { calls, node, resultsSent, scriptedModel } from "./support.js";

const reference = (name) => `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`;
const FRAGILE = "test/agent/fixtures/fragile-server.mjs";

function connect(options) {
  const server = mcp(options.url ? options : { command: process.execPath, ...options });
  onTestFinished(() => server.close());
  return server;
}

async function results(server, ...turns) {
  const model = scriptedModel([...turns.map((turn) => calls(turn)), "done"]);
  await agent("a", { model, tools: server.tools }).run("x");
  return { model, texts: resultsSent(model).map(({ result }) => result) };
}

function isAlive(pid) {
  try {
    process.kill(Number(pid), 0);
    // In a container without an init process, an orphan that has ended stays listed.
    return (
      process.platform !== "linux" ||
      !/\) Z /.test(readFileSync(`/proc/${Number(pid)}/stat`, "utf8"))
    );
  } catch {
    return false;
  }
}

it("writes and reads files through the reference server, with approval", async () => {
  const folder = realpathSync(scratch());
  const path = join(folder, "note.txt");
  const server = connect({
    args: [reference("filesystem"), folder],
    only: ["write_file", "read_text_file"],
    approval: ["write_file"],
    prefix: "fs_",
  });
  const read = calls(["fs_read_text_file", { path }]);
  const model = scriptedModel([
    read,
    calls(["fs_write_file", { path }]),
    calls(["fs_write_file", { path, content: "hi" }]),
    read,
    "done",
  ]);
  const chain = new Chain(agent("a", { model, tools: server.tools }));
  await chain.execute("x");
  expect(chain.requests).toMatchObject([{ details: { arguments: { content: "hi" } } }]);
  await chain.resume({ approved: true });
  expect(model.calls[0].tools).toEqual(["fs_read_text_file", "fs_write_file"]);
  expect(resultsSent(model)).toMatchObject([
    { isError: true, result: expect.stringContaining("ENOENT") },
    { isError: true, result: expect.stringContaining('"content"') },
    { isError: false },
    { result: "hi" },
  ]);
});

it("gets text and images from the everything server, which sees only the variables it is given", async () => {
  process.env.BATONFLOW_TEST_PRIVATE = "1";
  const server = connect({ args: [reference("everything"), "stdio"], env: { GIVEN: "yes" } });
  const { model, texts } = await results(
    server,
    ["get-sum", { a: 2, b: 3 }],
    ["get-env"],
    ["get-tiny-image"],
  );
  expect(texts[0]).toContain("5");
  expect(JSON.parse(texts[1])).toMatchObject({ GIVEN: "yes" });
  expect(texts[1]).not.toContain("BATONFLOW_TEST_PRIVATE");
  expect(model.calls.at(-1).messages.at(-1).parts[1]).toMatchObject({ mediaType: "image/png" });
});

it("speaks Streamable HTTP, and reports a server that goes away during a call", async () => {
  const { server: backend, cleanup } = everything();
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => "session" });
  await backend.connect(transport);
  const tokens = new Set();
  let vanish = false;
  const http = createServer((request, response) => {
    tokens.add(request.headers.authorization);
    if (!vanish) return transport.handleRequest(request, response);
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(": wait\n\n", () => response.destroy());
  });
  await new Promise((resolve) => http.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    cleanup("session");
    http.closeAllConnections();
    http.close();
  });
  const server = connect({
    url: `http://127.0.0.1:${http.address().port}/mcp`,
    headers: { authorization: "Bearer t" },
  });
  expect((await results(server, ["echo", { message: "hi" }])).texts).toEqual(["Echo: hi"]);
  expect([...tokens]).toEqual(["Bearer t"]);
  const echo = calls(["echo", { message: "hi" }]);
  const leave = () => {
    vanish = true;
    return echo;
  };
  const model = scriptedModel([leave, "done"]);
  await agent("a", { model, tools: server.tools }).run("x");
  expect(resultsSent(model)[0].result).toContain("stopped answering");
  // The last list of tools stands while the server is down.
  expect((await results(server, ["echo", { message: "hi" }])).texts[0]).toContain(
    "could not be reached",
  );
});

it("reports a server that dies, starts it again, and leaves no process", async () => {
  const server = connect({ args: [FRAGILE], env: { TOKEN: "very-secret" } });
  const { texts } = await results(server, ["process_id"], ["die"], ["process_id"]);
  const [first, error, second] = texts;
  expect(error).toMatch(
    /MCP server "fragile" stopped answering: its process exited with code 3.*out of luck with \[hidden\]/,
  );
  expect([isAlive(first), isAlive(second)]).toEqual([false, true]);
  await server.close();
  expect(isAlive(second)).toBe(false);
});

it("lets a program end that never closes its server, and ends the server with it", async () => {
  const { stdout, code } = await node(["test/agent/fixtures/forgetful-client.mjs"]);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^\d+\n$/)]);
  await expect.poll(() => isAlive(stdout)).toBe(false);
});

it.each([
  [{ command: "./no-such-program" }, /could not be started.*ENOENT/],
  [
    { args: ["-e", "console.error('bad config'); process.exit(2)"] },
    /exited with code 2.*bad config/,
  ],
  [{ args: [FRAGILE], approval: ["dye"] }, /has no tool "dye"/],
])("says why it has no tools: %#", async (options, message) => {
  await expect(connect(options).tools()).rejects.toThrow(message);
});

/** A server over HTTP with the tools that `register` adds. Clearing `sessions` makes it forget its clients. */
async function hosted(register) {
  const sessions = new Map();
  const http = createServer(async (request, response) => {
    const id = request.headers["mcp-session-id"];
    if (id)
      return sessions.get(id)?.handleRequest(request, response) ?? response.writeHead(404).end();
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
    });
    const backend = new McpServer({ name: "hosted", version: "1" });
    register(backend);
    await backend.connect(transport);
    await transport.handleRequest(request, response);
  });
  await new Promise((resolve) => http.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void http.close().closeAllConnections());
  return { sessions, server: connect({ url: `http://127.0.0.1:${http.address().port}/mcp` }) };
}

const saying = (text) => ({ content: [{ type: "text", text }] });

it("shows a structured result once, whether or not its text repeats it", async () => {
  const structuredContent = { rows: [7] };
  const { server } = await hosted((backend) => {
    backend.registerTool("brief", {}, () => ({ ...saying("1 row"), structuredContent }));
    backend.registerTool("full", {}, () => ({ ...saying('{ "rows": [7] }'), structuredContent }));
  });
  const { texts } = await results(server, ["brief"], ["full"]);
  expect(texts).toEqual(['1 row\n{"rows":[7]}', '{ "rows": [7] }']);
});

it("offers a tool that the server adds during a run", async () => {
  const { server } = await hosted((backend) => {
    backend.registerTool("unlock", {}, async ({ sendNotification }) => {
      backend.registerTool("open", {}, () => saying("opened"));
      await sendNotification({ method: "notifications/tools/list_changed" });
      return saying("unlocked");
    });
  });
  expect((await results(server, ["unlock"], ["open"])).texts).toEqual(["unlocked", "opened"]);
});

it("sends a call again, once, that met an expired session", async () => {
  let runs = 0;
  const { server, sessions } = await hosted((backend) =>
    backend.registerTool("count", {}, () => saying(`${++runs}`)),
  );
  const expire = () => {
    sessions.clear();
    return calls(["count"]);
  };
  const model = scriptedModel([expire, "done"]);
  await agent("a", { model, tools: server.tools }).run("x");
  expect(resultsSent(model)).toMatchObject([{ result: "1", isError: false }]);
  expect(runs).toBe(1);
});
