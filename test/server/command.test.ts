import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { collect, scratch } from "../support/harness.js";
import { clientOf, eventsOf, serverFor } from "./support.js";

const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

const FLOW = `
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { sequential, step } from "batonflow";
export default sequential(
  step("slow", async () => {
    appendFileSync("log", "slow ");
    while (!existsSync("go")) await setTimeout(10);
  }),
  step("wait", (_, ctx) => ctx.waitFor("paid")),
);`;

function project() {
  const cwd = scratch();
  writeFileSync(join(cwd, "order.mjs"), FLOW);
  const run = (args, env = {}) => {
    const child = spawn(process.execPath, [MAIN, ...args], { cwd, env });
    onTestFinished(() => void child.kill("SIGKILL"));
    const output = { text: "" };
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        output.text += chunk;
      });
    }
    return { child, output, exited: once(child, "close").then(([code]) => code) };
  };
  const serve = async (env = {}, headers = {}) => {
    const started = run(["serve", "order.mjs", "--port", "0"], env);
    await expect
      .poll(() => started.output.text)
      .toMatch(/Serving order at http:\/\/127.0.0.1:\d+\n/);
    const [url] = /http:\S+/.exec(started.output.text);
    return { ...started, url, ...clientOf(url, undefined, headers) };
  };
  return { cwd, run, serve };
}

test("SIGTERM finishes the running step and ends the streams, and a restart goes on", async () => {
  const { cwd, serve } = project();
  const first = await serve();
  await first.post("/chains", { flow: "order", id: "c" });
  const before = collect(eventsOf(await first.raw("/chains/c/events")));
  await expect.poll(() => existsSync(join(cwd, "log"))).toBe(true);
  first.child.kill("SIGTERM");
  await expect.poll(() => first.output.text).toContain("Stopping");
  writeFileSync(join(cwd, "go"), "");
  expect(await first.exited).toBe(0);
  const seen = await before;
  expect(seen).toContainEqual(expect.objectContaining({ type: "step.finish", name: "slow" }));

  const second = await serve();
  const rest = await second.raw("/chains/c/events", {
    headers: { "last-event-id": seen.at(-1).id },
  });
  await second.post("/chains/c/wake", { name: "paid", payload: 7 });
  const all = [...seen, ...(await collect(eventsOf(rest)))];
  expect(all.map(({ id }) => id)).toEqual(all.map((_, index) => index + 1));
  expect(await second.until("c", "FINISHED_NORMAL")).toMatchObject({
    result: 7,
    labels: { file: expect.stringContaining("order.mjs") },
  });
  expect(readFileSync(join(cwd, "log"), "utf8")).toBe("slow ");
});

test("the token comes from the environment, and is never printed", async () => {
  const { get, output } = await project().serve({ BATONFLOW_TOKEN: "s3cret" });
  expect((await get("/flows")).status).toBe(401);
  expect((await get("/flows", { authorization: "Bearer s3cret" })).status).toBe(200);
  expect(output.text).not.toContain("s3cret");
});

test.each([{}, { BATONFLOW_TOKEN: "" }])(
  "with %j it exits before binding elsewhere",
  async (env) => {
    // The flow is missing too, so that nothing is bound even if this check is ever lost.
    const { exited, output } = project().run(["serve", "missing.mjs", "--host", "0.0.0.0"], env);
    expect(await exited).toBe(2);
    expect(output.text).toContain("Set a token");
  },
);

test("a port that is taken is one clear error", async () => {
  const { port } = new URL((await serverFor({})).server.url);
  const { exited, output } = project().run(["serve", "order.mjs", "--port", port]);
  expect(await exited).toBe(2);
  expect(output.text).toMatch(/^error.*Choose another port.*\n$/);
});
