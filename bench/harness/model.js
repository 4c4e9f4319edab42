import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const LATENCY_MS = 50;
const usage = { prompt_tokens: 20, completion_tokens: 10, total_tokens: 30 };

const textOf = ({ content }) =>
  typeof content === "string" ? content : content.map(({ text }) => text).join("");

/** Calls the `lookup` tool with the user's text, then replies with what the tool returned. */
function replyTo(messages) {
  const last = messages.at(-1);
  if (last.role === "tool") {
    return { finish_reason: "stop", message: { content: textOf(last).replaceAll('"', "") } };
  }
  const call = { name: "lookup", arguments: JSON.stringify({ order: textOf(last) }) };
  const tool_calls = [{ index: 0, id: "call_1", type: "function", function: call }];
  return { finish_reason: "tool_calls", message: { content: null, tool_calls } };
}

async function answer(request, response) {
  const { messages, stream } = await json(request);
  await sleep(LATENCY_MS);
  const { finish_reason, message } = replyTo(messages);
  const said = { role: "assistant", ...message };
  const choice = { index: 0, finish_reason, [stream ? "delta" : "message"]: said };
  const body = JSON.stringify({ id: "reply", created: 0, model: "mock", choices: [choice], usage });
  response.setHeader("content-type", stream ? "text/event-stream" : "application/json");
  response.end(stream ? `data: ${body}\n\ndata: [DONE]\n\n` : body);
}

/** A chat-completions server on the loopback interface. */
export async function startModel() {
  // A busy client must not find its idle connections closed under it.
  const server = createServer(
    { keepAliveTimeout: 600_000, requestTimeout: 0 },
    (request, response) => answer(request, response).catch((error) => response.destroy(error)),
  );
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    stop: () => server.close().closeAllConnections(),
  };
}
