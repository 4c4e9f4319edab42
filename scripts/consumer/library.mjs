import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { agent, ChainStatus, FlowError, Runtime } from "batonflow";
import { loadFlow } from "batonflow/flowfile";
import { model } from "batonflow/models";
import { createApp } from "batonflow/server";
import { sqlite } from "batonflow/sqlite";
import { scriptedModel } from "batonflow/testing";

const require = createRequire(import.meta.url);
for (const subpath of Object.keys(require("batonflow/package.json").exports)) {
  require.resolve(`batonflow${subpath.slice(1)}`);
}

const greeter = agent("greeter", { model: scriptedModel(["Hello"]) });
assert.equal((await greeter.run("Hi")).text, "Hello");

const flows = { refund: await loadFlow("refund.yaml") };
const runtime = new Runtime({ flows, store: sqlite("library.db") });
const chain = runtime.chain("refund", { id: "mug" });
assert.equal(await chain.execute("mug"), ChainStatus.PAUSE_FOR_INPUT);
// The server reads the runtime's private state, so this works only if both share one engine.
const listed = await createApp(runtime).fetch(new Request("http://localhost/api/requests"));
assert.match(await listed.text(), /Refund mug\?/);
await chain.resume({ approved: true });
assert.equal(chain.result, "Refunded mug");
await runtime.close();

// Each embedded provider must get as far as sending its request and reading the refusal.
const refuser = createServer((_, response) => {
  const error = {
    type: "invalid_request_error",
    status: "INVALID",
    code: 400,
    message: "Refused.",
  };
  response.writeHead(400, { "content-type": "application/json" });
  response.end(JSON.stringify({ type: "error", error }));
});
await once(refuser.listen(0, "127.0.0.1"), "listening");
const connection = { apiKey: "unused", baseURL: `http://127.0.0.1:${refuser.address().port}` };
for (const provider of ["openai", "anthropic", "google", "compatible"]) {
  const asked = agent("asker", { model: model(`${provider}/any`, connection) }).run("Hi");
  await assert.rejects(
    asked,
    (error) => error instanceof FlowError && /Refused/.test(error.message),
  );
}
refuser.close().closeAllConnections();
