import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { LLMock } from "@copilotkit/aimock";
import { Chain } from "batonflow";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { commandsIn, project, ROOT } from "../cli/project.js";

const DESK = join(ROOT, "examples/support-desk/flow.ts");
const MAIN = join(ROOT, "examples/support-desk/main.ts");
const TSX = ["--import", pathToFileURL(join(ROOT, "node_modules/tsx/dist/loader.mjs")).href];
const LEDGER = ".batonflow/ledger.jsonl";

/** The desk in this process, with a ledger of its own. */
async function desk(env = {}) {
  const { folder, lines } = project();
  const all = { BATONFLOW_MODEL: "", DESK_LEDGER: join(folder, "ledger"), ...env };
  for (const [name, value] of Object.entries(all)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.resetModules();
  const { default: flow } = await import("../../examples/support-desk/flow.js");
  return { flow, ledger: () => lines("ledger") };
}

describe("with rules", () => {
  test.each([
    ["I forgot my password", "help", /Account, Security/],
    ["Where is order 1003?", "order", /arrives in 2 days/],
    ["Refund 1004, please", "refund", /more than 30 days/],
    ["Refund #1003", "refund", /still on its way/],
    ["", "general", /a colleague/],
  ])("%j goes to %s, and nothing is paid", async (message, route, reply) => {
    const { flow, ledger } = await desk();
    const by = expect.stringContaining("no model");
    expect(await flow.run(message)).toEqual({ route, reply: expect.stringMatching(reply), by });
    expect(ledger()).toEqual([]);
  });

  test("it asks for an order until it gets one that exists, and a declined refund is not paid", async () => {
    const { flow, ledger } = await desk();
    const chain = new Chain(flow);
    await chain.execute("I want a refund of $1002");
    await chain.resume({ orderNumber: "9999" });
    expect(chain.requests[0].question).toContain('no order "9999"');
    await chain.resume({ orderNumber: "1005" });
    await chain.resume({ approved: false });
    expect([chain.result.reply, ledger()]).toEqual([expect.stringContaining("declined"), []]);
  });

  test("npm start runs again and again, and another process answers what it leaves", async () => {
    const { node, shell, lines } = project();
    const first = await node(...TSX, MAIN).done;
    expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining("no model") });
    expect((await shell(commandsIn(first.stdout)[0])).stdout).toContain("refunded $349.00");
    const again = await node(...TSX, MAIN).done;
    expect(again).toMatchObject({ code: 0, stdout: expect.stringContaining("Paused") });
    expect(lines(LEDGER).map((line) => JSON.parse(line).order)).toEqual(["1002", "1001"]);
  });

  test("two tickets for one order, approved at once in two processes, are paid once", async () => {
    const { run, json, lines } = project();
    for (const id of ["a", "b"])
      expect((await run("run", DESK, "Refund 1001", "--id", id)).code).toBe(3);
    expect(lines(LEDGER)).toEqual([]);
    const both = await Promise.all(["a", "b"].map((id) => json("resume", id, "approved=yes")));
    expect(both.filter(({ result }) => result.reply.includes("refunded already"))).toHaveLength(1);
    expect(lines(LEDGER)).toHaveLength(1);
  });

  test("a process killed between paying and recording it does not pay twice", async () => {
    const url = (path: string) => JSON.stringify(pathToFileURL(join(ROOT, path)).href);
    const { node, json, lines } = project({
      "crash.mjs": `
        import { Runtime } from ${url("dist/index.js")};
        import { sqlite } from ${url("dist/stores/sqlite/index.js")};
        import desk from ${url("examples/support-desk/flow.ts")};
        const die = async ({ name }, next) => {
          const output = await next();
          return name === "pay" ? process.kill(process.pid, "SIGKILL") : output;
        };
        const store = sqlite(".batonflow/chains.db");
        const runtime = new Runtime({ flows: { desk }, store, lease: 300, middleware: [die] });
        await runtime.chain("desk", { id: "a" }).execute("Refund 1002");`,
    });
    expect((await node(...TSX, "crash.mjs").done).code).toBe(null);
    const paid = lines(LEDGER);
    expect((await json("resume", "a", "--flow", DESK)).result.reply).toContain(
      "have refunded $18.50",
    );
    expect([paid.length, lines(LEDGER)]).toEqual([1, paid]);
  });
});

describe("with a model over HTTP", () => {
  async function mockWith(...drafts: string[]) {
    const mock = new LLMock({ port: 0, host: "127.0.0.1" });
    const predicate = (request) => JSON.stringify(request.messages).includes("Choose the route");
    mock.on({ predicate }, { content: "refund" });
    mock.onMessage("objection", { content: drafts.at(-1) });
    mock.onMessage("facts", { content: drafts[0] });
    await mock.start();
    onTestFinished(() => mock.stop());
    return mock;
  }

  test.each([
    ["openai", "/v1"],
    ["anthropic", "/v1"],
    ["google", "/v1beta"],
  ])(
    "%s routes and writes, and a draft with an invented sum is written again",
    async (provider, path) => {
      const mock = await mockWith("You get $500 back!", "Your $18.50 is on its way.");
      const { flow, ledger } = await desk({
        BATONFLOW_MODEL: `${provider}/m`,
        [`${provider.toUpperCase()}_BASE_URL`]: mock.url + path,
        [`${provider.toUpperCase()}_API_KEY`]: "test",
      });
      const result = await flow.run("The jug from 1002 leaks");
      expect(result).toEqual({
        route: "refund",
        reply: "Your $18.50 is on its way.",
        by: `${provider}/m`,
      });
      expect([mock.getRequests().length, ledger().length]).toEqual([3, 1]);
    },
  );

  test("npm start refuses an unknown provider in one line", async () => {
    const { code, stderr } = await project({}, { BATONFLOW_MODEL: "nope/m" }).node(...TSX, MAIN)
      .done;
    expect([code, stderr.split("\n")]).toEqual([2, [expect.stringContaining("openai"), ""]]);
  });

  test("through the command, a draft that never passes review is not sent", async () => {
    const mock = await mockWith("Dear [Name]");
    const env = { BATONFLOW_MODEL: "compatible/m", COMPATIBLE_BASE_URL: `${mock.url}/v1` };
    const { json } = project({}, env);
    const { id } = await json("run", DESK, "The machine from 1001 leaks");
    const { result } = await json("resume", id, "approved=yes");
    expect(result.reply).toMatch(/^Thank you.*\$349\.00/);
    expect([result.by, mock.getRequests().length]).toEqual([
      expect.stringContaining("template"),
      4,
    ]);
  });
});
