import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { Runtime } from "batonflow";

// Each use should fail before it connects. One that did not would reach only this.
const nobody = createServer((socket) => socket.destroy()).unref();
await once(nobody.listen(0, "127.0.0.1"), "listening");
const address = `127.0.0.1:${nobody.address().port}`;

const USES = {
  async pg() {
    const { postgres } = await import("batonflow/postgres");
    await new Runtime({ store: postgres(`postgres://${address}/none`) }).list();
  },
  async "@temporalio/client"() {
    (await import("batonflow/temporal")).temporal({ address });
  },
  async "@modelcontextprotocol/sdk"() {
    const { mcp } = await import("batonflow/mcp");
    await mcp({ command: process.execPath, args: ["--version"] }).tools();
  },
  async "@opentelemetry/api"() {
    (await import("batonflow/otel")).tracing();
  },
};

for (const [name, use] of Object.entries(USES)) {
  assert.throws(() => import.meta.resolve(name), /Cannot find package/, `${name} is installed.`);
  await assert.rejects(use, { code: "MISSING_DEPENDENCY", message: RegExp(`npm install ${name}`) });
}
