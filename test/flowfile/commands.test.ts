import { execSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LLMock } from "@copilotkit/aimock";
import { describe, expect, onTestFinished, test } from "vitest";
import { batonflow, folderWith, ROOT } from "./support.js";

describe("init", () => {
  test("its project works at once, with nothing installed and no key", async () => {
    const parent = folderWith({});
    expect((await batonflow(parent, ["init", "my flow"])).code).toBe(0);
    const cwd = join(parent, "my flow");
    const { scripts } = JSON.parse(readFileSync(join(cwd, "package.json"), "utf8"));
    const script = (name) => String(execSync(scripts[name], { cwd, stdio: "pipe" }));
    expect((await batonflow(cwd, ["check", "agent.yaml"])).code).toBe(0);
    expect(script("start")).toContain("follow your parcel");
    script("batch");
    expect(readFileSync(join(cwd, "results.csv"), "utf8").match(/FINISHED_NORMAL/g)).toHaveLength(
      3,
    );
    expect((await batonflow(cwd, ["run", "flow.yaml", "A refund!", "--id", "t"])).code).toBe(3);
    const resumed = await batonflow(cwd, ["resume", "t", "approved=yes"]);
    expect(resumed).toMatchObject({ code: 0, stdout: expect.stringContaining("is approved") });
  });

  test("its agent runs on the model that .env names, and the key is not stored", async () => {
    const mock = new LLMock({ port: 0, host: "127.0.0.1" });
    mock.onMessage("Hello", { content: "Good day." });
    await mock.start();
    onTestFinished(() => mock.stop());
    const cwd = folderWith({});
    await batonflow(cwd, ["init"]);
    const env = `BATONFLOW_MODEL=compatible/m\nCOMPATIBLE_BASE_URL=${mock.url}/v1\nCOMPATIBLE_API_KEY=hunter2`;
    writeFileSync(join(cwd, ".env"), env);
    const ended = await batonflow(cwd, ["run", "agent.yaml", "Hello"]);
    expect(ended).toMatchObject({ code: 0, stdout: "Good day.\n" });
    const store = join(cwd, ".batonflow");
    const stored = readdirSync(store)
      .map((name) => readFileSync(join(store, name), "latin1"))
      .join();
    expect(stored).toContain("Good day.");
    expect(stored).not.toContain("hunter2");
  });

  test("it replaces no file", async () => {
    const taken = folderWith({ "steps.ts": "mine" });
    expect(await batonflow(taken, ["init"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("steps.ts"),
    });
    expect(readdirSync(taken)).toEqual(["steps.ts"]);
    const existing = folderWith({ "package.json": "{}" });
    expect((await batonflow(existing, ["init"])).stdout).toContain("Kept your package.json");
    expect(readFileSync(join(existing, "package.json"), "utf8")).toBe("{}");
  });
});

test("check prints every mistake of a file, and graph prints only Mermaid", async () => {
  const cwd = folderWith({
    "bad.yml": "flow:\n  - tempalte: a\n  - value: inptu",
    "loud.mjs": 'console.log("loading"); export default (input) => input;',
  });
  const checked = await batonflow(cwd, ["check", "bad.yml"]);
  expect(checked.code).not.toBe(0);
  expect(checked.stderr).toMatch(/bad\.yml:2:5: .*"template".*\nbad\.yml:3:12: .*"input"/);
  expect((await batonflow(cwd, ["graph", "loud.mjs"])).stdout).toMatch(/^flowchart TD\n/);
});

test("the support desk as a flow file does what the one in code does", async () => {
  const tickets = [
    "How do I reset my password?",
    "Where is order 1003?",
    "Refund order 1002",
    "Refund order 1002 again",
    "Refund order 1004",
    "Refund order 1001",
    "Refund order 1005",
    "Good morning",
  ];
  const outcomesOf = async (name) => {
    const cwd = folderWith({
      "tickets.jsonl": tickets.map((text) => JSON.stringify(text)).join("\n"),
    });
    const batch = async () => {
      const flow = join(ROOT, "examples/support-desk", name);
      const { stdout } = await batonflow(cwd, [
        "batch",
        flow,
        "tickets.jsonl",
        "--concurrency",
        "1",
      ]);
      return stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
    };
    const paused = (await batch()).filter(({ status }) => status === "PAUSE_FOR_INPUT");
    expect(paused.map(({ row }) => row)).toEqual([6, 7]);
    await batonflow(cwd, ["resume", paused[0].id, "approved=yes", "--no-wait"]);
    await batonflow(cwd, ["resume", paused[1].id, "approved=no", "--no-wait"]);
    const results = (await batch()).map(({ result }) => result);
    const ledger = readFileSync(join(cwd, ".batonflow/ledger.jsonl"), "utf8").trim().split("\n");
    return { results, paid: ledger.map((line) => JSON.parse(line).order) };
  };
  const [file, code] = await Promise.all([outcomesOf("flow.yaml"), outcomesOf("flow.ts")]);
  expect(file).toEqual(code);
  expect(file.paid).toEqual(["1002", "1001"]);
});
