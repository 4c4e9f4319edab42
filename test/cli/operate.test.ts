import { renameSync } from "node:fs";
import { join } from "node:path";
import { ChainStatus, step } from "batonflow";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { commandsIn, flow, project } from "./project.js";

const { FINISHED_NORMAL, PAUSE_FOR_INPUT, START } = ChainStatus;
const saying = (word: string) => flow(`sequential(approve(), () => mark("${word}"))`);
const asking = step("approve", (_, ctx) => ctx.ask("Pay?", { approved: z.boolean() }));

test("show draws steps with status, attempts and tokens, and retry goes on from a failure", async () => {
  const imports = `import { agent } from "batonflow"; import { scriptedModel } from "batonflow/testing";
    const model = scriptedModel([{ text: "hi", usage: { inputTokens: 3, outputTokens: 4 } }]);`;
  const body = `sequential(agent("writer", { model }),
    step("pay", { retry: { attempts: 2, delay: 0 } }, () => { throw new Error("down"); }), (sum) => sum + 1)`;
  const { run, json } = project({ "f.ts": flow(body, imports) });
  expect((await run("run", "f.ts", "x", "--id", "a")).code).toBe(1);
  const { stdout } = await run("show", "a");
  expect(stdout).toMatch(/├─ writer +done +[\d.]+ m?s +1 attempt +7 tokens/);
  expect(stdout).toMatch(/└─ pay +failed +[\d.]+ m?s +2 attempts/);
  expect(commandsIn(stdout)).toEqual(["batonflow retry a"]);
  expect((await json("retry", "a", "--path", "sequential/pay", "--output", "41")).result).toBe(42);
  expect((await json("show", "a")).steps).toContainEqual(
    expect.objectContaining({ path: "sequential/pay", status: "done" }),
  );
});

test("list, requests, cancel and prune look after chains that a program started", async () => {
  const { run, json, runtime } = project();
  const own = runtime({ desk: asking });
  for (const id of ["a", "b", "c"]) await own.chain("desk", { id }).execute(id);
  await (await own.open("c")).resume({ approved: true });
  expect((await run("cancel", "a", "a duplicate")).code).toBe(0);
  expect((await run("cancel", "c")).code).toBe(2);
  expect(await json("list", "--status", "paused")).toMatchObject([
    { id: "b", status: "PAUSE_FOR_INPUT" },
  ]);
  expect(await json("requests")).toMatchObject([{ chainId: "b", question: "Pay?" }]);
  expect((await run("prune", "--older-than", "30")).code).toBe(2);
  expect(await json("prune", "--older-than", "0")).toEqual({ deleted: 2 });
  const answered = await run("resume", "b", "approved=y");
  expect([answered.code, answered.stdout]).toEqual([3, expect.stringContaining("worker")]);
  expect(await own.list()).toMatchObject([{ id: "b", status: START }]);
});

describe("worker", () => {
  test("with no flow named, it serves each chain from its own file, also those that come later", async () => {
    const { run, start, lines, runtime } = project({
      "a/pay.ts": saying("a"),
      "b/pay.ts": saying("b"),
    });
    await run("run", "a/pay.ts", "x", "--id", "a");
    await run("resume", "a", "approved=yes", "--no-wait");
    const worker = start("worker");
    await expect.poll(() => lines("marks")).toEqual(["a"]);
    await run("run", "b/pay.ts", "x", "--id", "b", "--no-wait");
    const reader = runtime();
    await expect.poll(async () => (await reader.open("b")).status).toBe(PAUSE_FOR_INPUT);
    await (await reader.open("b")).resume({ approved: true }, { wait: false });
    await expect.poll(() => lines("marks")).toEqual(["a", "b"]);
    expect((await reader.list()).map(({ flow }) => flow)).toEqual([
      "pay",
      expect.stringMatching(/^pay-/),
    ]);
    worker.child.kill("SIGTERM");
    expect((await worker.done).code).toBe(0);
  });

  test("it leaves alone a chain that shares its flow's name but came from another file", async () => {
    const { start, lines, runtime, folder } = project({
      "a/pay.ts": flow(`() => mark("a")`),
      "b/pay.ts": flow(`() => mark("b")`),
    });
    const own = runtime({ pay: () => {} });
    const queue = (id: string) =>
      own
        .chain("pay", { id, labels: { file: join(folder, id[0], "pay.ts") } })
        .execute(1, { wait: false });
    for (const id of ["a1", "b1", "a2"]) await queue(id);
    const worker = start("worker", "a/pay.ts", "--concurrency", "1");
    await expect.poll(async () => (await own.open("a2")).status).toBe(FINISHED_NORMAL);
    worker.child.kill("SIGINT");
    await worker.done;
    expect(lines("marks")).toEqual(["a", "a"]);
  });
});

describe("deploys", () => {
  test("check finds the chains that a new version would be asked to resume, and no others", async () => {
    const { run, json, write } = project({
      "pay.ts": saying("old"),
      "other.ts": flow(`approve("confirm")`),
      "pay-v2.ts": flow(`sequential(approve("renamed"), () => {})`),
      "rewrite.ts": flow(`sequential(step("first", () => {}), approve())`),
      "both.ts": flow(`[sequential(approve("renamed")), sequential(approve())]`),
    });
    await run("run", "pay.ts", "x", "--id", "a");
    await run("run", "other.ts", "x", "--id", "b");
    const renamed = await run("check", "pay-v2.ts");
    expect([renamed.code, renamed.stdout]).toEqual([1, expect.stringMatching(/"a".*"renamed"/)]);
    expect(renamed.stderr).toMatch(/Guessed .* replaces "pay", since the names are alike.*--name/);
    expect(await run("check", "pay.ts")).toMatchObject({
      stdout: expect.stringContaining('of "pay"'),
      stderr: "",
    });
    expect(await json("check", "rewrite.ts")).toMatchObject({ checked: 1, misfits: [{ id: "a" }] });
    expect(await json("check", "both.ts")).toEqual({ flows: ["pay"], checked: 1, misfits: [] });
    expect((await run("check", "pay.ts", "--store", "typo.db")).code).toBe(2);

    write("pay.ts", flow(`sequential(approve("renamed"))`));
    expect((await json("resume", "a", "approved=yes")).error.code).toBe("FLOW_CHANGED");
    expect((await run("resume", "a", "approved=yes", "--flow", "both.ts")).code).toBe(0);
    expect((await run("check", "pay.ts")).stdout).toMatch(
      /no unfinished chain.*Checked the flow "pay"/,
    );
  });

  test("check tells flow files apart by the names they give, and knows a copy or a renamed one", async () => {
    const asks = (name = "") =>
      `input: string\nflow: { ${name}ask: Sure?, fields: { ok: boolean } }`;
    const { run, json, write, folder } = project({
      "pay.yaml": asks(),
      "pay copy.yaml": asks("name: renamed, "),
    });
    await run("run", "pay.yaml", "x", "--id", "a");
    write(
      "other.yaml",
      "input: string\nflow: [{ template: Hi }, { ask: A, fields: { b: string } }]",
    );
    expect(await json("check", "other.yaml")).toEqual({ flows: [], checked: 0, misfits: [] });
    expect((await run("check", "pay copy.yaml")).code).toBe(1);
    write("pay.yaml", asks("name: renamed, "));
    expect((await run("check", "pay.yaml")).code).toBe(1);
    renameSync(join(folder, "pay.yaml"), join(folder, "refund.yaml"));
    expect((await json("check", "refund.yaml")).misfits).toMatchObject([{ id: "a" }]);
  });

  test("a release folder takes over the chains of a flow that is named after its folder", async () => {
    const release = (name) => ({
      [`${name}/package.json`]: `{ "name": "shop" }`,
      [`${name}/flow.yaml`]: "flow: { template: Hi }",
    });
    const { run, json } = project({ ...release("monday"), ...release("tuesday") });
    await run("run", "monday/flow.yaml", "x");
    await run("run", "tuesday/flow.yaml", "x");
    expect(await json("list")).toMatchObject([{ flow: "monday" }, { flow: "monday" }]);
  });

  test("a chain finds its file after the project has moved", async () => {
    const { shell, folder, lines } = project({
      "one/package.json": `{ "name": "shop" }`,
      "one/src/pay.ts": saying("paid"),
    });
    await shell("cd one && batonflow run src/pay.ts x --id a --store ../s.db");
    renameSync(join(folder, "one"), join(folder, "two"));
    const lost = await shell("batonflow resume a approved=yes --store s.db");
    expect([lost.code, lost.stderr]).toEqual([2, expect.stringContaining("--flow")]);
    await shell("cd two && batonflow resume a approved=yes --store ../s.db");
    expect(lines("two/marks")).toEqual(["paid"]);
  });
});

test("wake says when its wake-up is only kept, or is left to a worker", async () => {
  const { run } = project({ "f.yaml": "flow: { waitFor: paid }" });
  await run("run", "f.yaml", "x", "--id", "a");
  expect((await run("wake", "a", "payed")).stderr).toContain('No step waits for "payed"');
  expect(await run("wake", "a", "paid", "--no-wait")).toMatchObject({
    stdout: expect.stringContaining("goes on in a worker"),
    stderr: "",
  });
});

test("cancel ends a chain that another process is running", async () => {
  const body = `step("slow", async () => { mark("begun"); await until("never"); })`;
  const { start, run, json, lines } = project({ "f.ts": flow(body) });
  const running = start("run", "f.ts", "x", "--id", "a");
  await expect.poll(() => lines("marks")).toEqual(["begun"]);
  await expect
    .poll(async () => (await json("show", "a")).steps)
    .toMatchObject([{ status: "running" }]);
  expect((await run("cancel", "a", "too slow")).code).toBe(0);
  expect(await running.done).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("too slow"),
  });
});

test("a budget stops a chain before a model call, and retry raises it", async () => {
  const imports = `import { agent } from "batonflow"; import { scriptedModel } from "batonflow/testing";
    const model = scriptedModel(() => ({ text: "hi", usage: { inputTokens: 3, outputTokens: 4 } }));`;
  const body = `sequential(agent("one", { model }), agent("two", { model }), String)`;
  const { json } = project({ "f.ts": flow(body, imports) });
  const { id, error } = await json("run", "f.ts", "x", "--budget-tokens", "5");
  expect(error.code).toBe("BUDGET_EXCEEDED");
  expect((await json("retry", id, "--budget-tokens", "50")).result).toBe("hi");
});
