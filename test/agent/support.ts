import { spawn } from "node:child_process";
import { createServer } from "node:http";
import { tool } from "batonflow";
import { model } from "batonflow/models";
import { onTestFinished } from "vitest";
import { z } from "zod";

export const KEY = "sk-test-0123456789abcdef";

/** One event of a chat-completions stream. */
export function chunk(delta, finish_reason = null, usage = undefined) {
  return { id: "c", model: "m", choices: [{ index: 0, delta, finish_reason }], usage };
}

export function send(response, events) {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) response.write(`data: ${JSON.stringify(event)}\n\n`);
}

export const finish = (reason = "stop") =>
  chunk({}, reason, { prompt_tokens: 10, completion_tokens: 5 });

export const says = (...pieces) => [...pieces.map((content) => chunk({ content })), finish()];

export const refuses =
  (status, headers = {}, message = "no") =>
  (response) => {
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(JSON.stringify({ error: { message } }));
  };

/**
 * A model server on loopback. Each reply is a list of events or a function of the response; the
 * last one is given again once the others are used.
 */
export async function serve(...replies) {
  const requests = [];
  const server = createServer(async (request, response) => {
    let text = "";
    for await (const piece of request) text += piece;
    const reply = replies[requests.length] ?? replies.at(-1);
    requests.push({ url: request.url, headers: request.headers, body: JSON.parse(text) });
    if (typeof reply === "function") return reply(response);
    send(response, reply);
    response.end();
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const baseURL = `http://127.0.0.1:${server.address().port}`;
  return { requests, baseURL, model: model("compatible/m", { baseURL, apiKey: KEY }) };
}

/** A scripted reply that calls tools: `calls(["name", arguments], ...)`. */
export const calls = (...list) => ({
  toolCalls: list.map(([name, args]) => ({ name, arguments: args })),
});

/** The tool results that a scripted model was last sent. */
export function resultsSent(scripted) {
  const parts = scripted.calls.at(-1).messages.flatMap((message) => message.parts);
  return parts.filter(({ type }) => type === "tool-result");
}

export const transcript = (messages) => messages.map(({ role, text }) => `${role}: ${text}`);

/** A tool that notes each amount it pays in `paid`. */
export function payer(options = {}) {
  const paid = [];
  const pay = tool({
    description: "Pays an amount",
    input: z.object({ amount: z.number().refine((n) => n !== 13, "unlucky") }),
    run({ amount }) {
      paid.push(amount);
      return `paid ${amount}`;
    },
    ...options,
  });
  return { pay, paid };
}

/** Runs Node to its end, with no model configured unless `env` says so. */
export function node(args, { env = {}, input = "", onOutput = (_text, _child) => {} } = {}) {
  const child = spawn(process.execPath, args, {
    env: { ...process.env, BATONFLOW_MODEL: "", ...env },
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  child.stdin.end(input);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].on("data", (text) => {
      output[name] += text;
      onOutput(output.stdout, child);
    });
  }
  return new Promise((resolve) =>
    child.on("close", (code, signal) => resolve({ ...output, code, signal })),
  );
}
