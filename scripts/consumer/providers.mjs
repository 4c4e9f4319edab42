import { once } from "node:events";
import { createServer } from "node:http";
import { agent } from "batonflow";
import { model } from "batonflow/models";

/** The name of each provider that gets as far as reading a server's refusal, or else its error. */
export async function workingProviders() {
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
  const said = [];
  for (const name of ["openai", "anthropic", "google", "compatible"]) {
    const asked = agent("asker", { model: model(`${name}/any`, connection) }).run("Hi");
    said.push(await asked.catch(({ message }) => (/Refused/.test(message) ? name : message)));
  }
  refuser.close();
  refuser.closeAllConnections();
  return said;
}
