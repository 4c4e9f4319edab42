import { sequential, step } from "batonflow";
import { createApp, serve } from "batonflow/server";
import { expect, onTestFinished } from "vitest";
import { z } from "zod";
import { runtimeFor } from "../support/harness.js";

/** Asks for approval, then pays. `paid` lists every payment made. */
export function refundFlow() {
  const paid: unknown[] = [];
  const flow = sequential(
    step("approve", { input: z.object({ total: z.number() }) }, async ({ total }, ctx) => {
      await ctx.write("Checking. ");
      return { total, ...(await ctx.ask(`Refund ${total}?`, { approved: z.boolean() })) };
    }),
    step("pay", { saveAs: "receipt" }, ({ total, approved }) => {
      if (approved) paid.push(total);
      return approved ? `paid ${total}` : "refused";
    }),
  );
  return { flow, paid };
}

/** The server-sent events of a response, as they arrive. */
export async function* eventsOf(response: Response) {
  let buffer = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const blocks = (buffer + text).split("\n\n");
    buffer = blocks.pop();
    for (const block of blocks) {
      const [, id, data] = /^(?:id: (\d+)\n)?data: (.*)$/s.exec(block) ?? [];
      if (data) yield { id: Number(id), ...JSON.parse(data) };
    }
  }
}

export function clientOf(base: string, send = (request: Request) => fetch(request), common = {}) {
  const raw = (path, { headers, ...init } = {}) =>
    send(new Request(`${base}/api${path}`, { ...init, headers: { ...common, ...headers } }));
  const json = async (path, init) => {
    const response = await raw(path, init);
    return { status: response.status, headers: response.headers, body: await response.json() };
  };
  const get = (path, headers) => json(path, { headers });
  const post = (path, body, headers) =>
    json(path, { method: "POST", body: JSON.stringify(body), headers });
  const until = async (id, status) => {
    const read = async () => (await get(`/chains/${encodeURIComponent(id)}`)).body;
    await expect.poll(async () => (await read()).status).toBe(status);
    return read();
  };
  /** Starts a refund, and returns the id of its question. */
  const paused = async (id, total = 5) => {
    await post("/chains", { flow: "refund", id, input: { total } });
    return (await until(id, "PAUSE_FOR_INPUT")).requests[0].id;
  };
  return { raw, json, get, post, until, paused };
}

/** An app that is called without a socket. */
export function appFor(flows, options = {}, { work = true, ...runtimeOptions } = {}) {
  const runtime = runtimeFor({ flows, ...runtimeOptions });
  const worker = work ? runtime.work() : undefined;
  const app = createApp(runtime, options);
  return {
    runtime,
    worker,
    app,
    ...clientOf(`http://localhost${options.basePath ?? ""}`, app.fetch),
  };
}

/** A server on a free loopback port. */
export async function serverFor(flows, options = {}, runtimeOptions = {}) {
  const runtime = runtimeFor({ flows, ...runtimeOptions });
  const server = await serve(runtime, { port: 0, ...options });
  onTestFinished(() => server.close({ timeout: 0 }));
  return { runtime, server, ...clientOf(server.url) };
}

export function refusal(status: number, code: string) {
  return { status, body: { error: { code, message: expect.any(String) } } };
}
