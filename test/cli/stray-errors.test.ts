import { ChainStatus, step } from "batonflow";
import { expect, test } from "vitest";
import { flow, project } from "./project.js";

const JOB = `step("job", async (stray) => {
  if (stray === "rejection") Promise.reject(new Error("analytics is down"));
  if (stray === "exception") setTimeout(() => { throw new Error("analytics is down"); });
  await until("go");
  mark(stray);
})`;

test.each([
  ["worker", "rejection", []],
  ["serve", "exception", ["--port", "0"]],
])(
  "%s names the chain behind a stray %s, and stops that one alone",
  async (command, stray, flags) => {
    const { start, write, lines, runtime } = project({ "job.mjs": flow(JOB) });
    const here = runtime({ job: step("job", () => {}) });
    for (const [id, input] of Object.entries({ culprit: stray, a: "a", b: "b" })) {
      await here.chain("job", { id }).execute(input, { wait: false });
    }
    const { seen, child, done } = start(command, "job.mjs", ...flags);
    await expect
      .poll(() => seen.stderr)
      .toMatch(/Step "job" of chain "culprit".*analytics is down/);
    write("go");
    const statuses = async () => (await here.list()).map(({ status }) => ChainStatus[status]);
    await expect.poll(statuses).toEqual(["ERROR", "FINISHED_NORMAL", "FINISHED_NORMAL"]);
    child.kill("SIGTERM");
    expect((await done).code).toBe(0);

    // The step did finish, so a retry does not repeat it.
    const culprit = await here.open("culprit");
    expect(culprit.error.code).toBe("CRASH_LOOP");
    expect(await culprit.retry()).toBe(ChainStatus.FINISHED_NORMAL);
    expect(lines("marks").sort()).toEqual(["a", "b", stray]);
  },
);

test("a stray error from no step lets the running steps finish, and ends the worker", async () => {
  const before = `until("break").then(() => { throw new Error("a poller broke"); });`;
  const { start, write, lines, runtime } = project({ "job.mjs": flow(JOB, before) });
  const chain = runtime({ job: step("job", () => {}) }).chain("job");
  await chain.execute("a", { wait: false });
  const { seen, done } = start("worker", "job.mjs");
  await expect.poll(() => chain.refresh()).toBe(ChainStatus.START);
  write("break");
  await expect.poll(() => seen.stderr).toContain("a poller broke");
  write("go");
  expect((await done).code).toBe(1);
  expect(lines("marks")).toEqual(["a"]);
});
