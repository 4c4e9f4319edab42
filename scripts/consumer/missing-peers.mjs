import assert from "node:assert/strict";
import { Runtime } from "batonflow";

// Each fails for want of its package before it could connect to anything.
const USES = {
  async pg() {
    const { postgres } = await import("batonflow/postgres");
    const socket = encodeURIComponent(process.cwd());
    await new Runtime({ store: postgres(`postgres:///none?host=${socket}`) }).list();
  },
  async "@temporalio/client"() {
    (await import("batonflow/temporal")).temporal();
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
