import { rmSync } from "node:fs";
import { join } from "node:path";
import { agent, ChainStatus, step } from "batonflow";
import { scriptedModel } from "batonflow/testing";
import { expect, test } from "vitest";
import { flow, project } from "./project.js";

const asks = step("asks", (text, ctx) => ctx.ask(`Pay ${text}?`, {}));
const ids = (items) => items.map(({ id, chainId }) => chainId ?? id);

async function withChains() {
  const made = project();
  const own = made.runtime({ asks });
  for (const [id, user] of Object.entries({ a: "x=1", b: "y", c: "x=1" })) {
    await own.chain("asks", { id, labels: { user } }).execute(`${id} 5%`);
  }
  return { ...made, own, open: async () => ids(await own.requests()) };
}

test("list and requests take labels, a period and a search", async () => {
  const { json, run } = await withChains();
  expect(ids(await json("list", "--label", "user=x=1", "--since", "1h"))).toEqual(["a", "c"]);
  expect(await json("list", "--until", "2020-01-31")).toEqual([]);
  expect(ids(await json("requests", "--label", "user=x=1", "--search", "C 5%"))).toEqual(["c"]);
  for (const bad of [
    ["--label", "user"],
    ["--since", "7"],
    ["--since", "2027-02-30"],
  ]) {
    expect((await run("list", ...bad)).code).toBe(2);
  }
});

test("cancel with filters says how many match, and acts only when told to", async () => {
  const { run, json, own, open } = await withChains();
  const asked = await run("cancel", "--label", "user=x=1");
  expect([asked.code, asked.stderr]).toEqual([
    2,
    expect.stringMatching(/2 chains match: "a" and "c".*--yes/s),
  ]);
  for (const bad of [["--yes"], ["--prefix", "", "--yes"], ["b", "--label", "user=y"]]) {
    expect((await run("cancel", ...bad)).code).toBe(2);
  }
  expect(await json("cancel", "--status", "finished", "--yes")).toEqual([]);
  expect(await open()).toEqual(["a", "b", "c"]);
  expect(ids(await json("cancel", "--label", "user=x=1", "--reason", "left", "--yes"))).toEqual([
    "a",
    "c",
  ]);
  expect(await open()).toEqual(["b"]);
  expect((await own.open("c")).error.message).toContain("left");
});

test.each([
  ["no", 2, ["a", "b", "c", "late"]],
  ["yes", 0, ["late"]],
])(
  "on a terminal it asks, and %s applies to the chains that it counted",
  async (answer, code, left) => {
    const { onTerminal, own, open } = await withChains();
    const { child, seen, done } = onTerminal("cancel", "--flow", "asks");
    await expect.poll(() => seen.stderr).toContain("Really cancel 3 chains?");
    await own.chain("asks", { id: "late" }).execute("x");
    child.stdin.write(`${answer}\r`);
    expect([(await done).code, await open()]).toEqual([code, left]);
  },
);

test("retry with filters runs each failed chain on its own file, past one that fails again", async () => {
  const pay = (name) =>
    flow(
      `step("pay", (id) => { if (!existsSync(id)) throw new Error("down"); mark("${name} " + id); })`,
    );
  const { run, write, lines } = project({ "f.mjs": pay("f"), "g.mjs": pay("g") });
  for (const [id, file] of Object.entries({ a: "f.mjs", b: "f.mjs", c: "g.mjs" }))
    await run("run", file, id, "--id", id);
  for (const id of ["b", "c"]) write(id);
  const { code, stdout } = await run("retry", "--since", "1h", "--yes");
  expect([code, stdout]).toEqual([1, '"a" ERROR\n"b" FINISHED_NORMAL\n"c" FINISHED_NORMAL\n']);
  expect(lines("marks")).toEqual(["f b", "g c"]);
});

test("cancel and delete load the remembered file, and work when it is broken or gone", async () => {
  const { run, json, write, lines, folder } = project({
    "f.mjs": flow("approve()", 'mark("loaded");'),
  });
  for (const id of ["a", "b", "c", "d"]) await run("run", "f.mjs", "x", "--id", id);
  expect((await json("cancel", "a")).status).toBe("FINISHED_ABNORMAL");
  expect(await json("delete", "b")).toEqual({ id: "b", deleted: true });
  expect(lines("marks")).toHaveLength(6);
  write("f.mjs", 'throw new Error("broken")');
  expect(await run("cancel", "c")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("broken"),
  });
  rmSync(join(folder, "f.mjs"));
  expect([(await run("delete", "d")).code, (await run("delete", "d")).code]).toEqual([0, 2]);
  expect(ids(await json("list"))).toEqual(["a", "c"]);
});

test("stats marks the sums that leave calls out", async () => {
  const { run, json, runtime } = project();
  const model = scriptedModel([
    { text: "hi", usage: { inputTokens: 1000, outputTokens: 4 } },
    "mute",
  ]);
  const own = runtime({ talks: agent("writer", { model }), asks });
  for (const name of ["talks", "talks", "asks"]) await own.chain(name).execute("x");
  const { stdout, stderr } = await run("stats", "--by", "flow,status");
  expect(stdout).toMatch(
    /asks +PAUSE_FOR_INPUT +1 +0 +0 +0\ntalks +FINISHED_NORMAL +2 +2 +1,004\+ +\?/,
  );
  expect(stderr).toContain("1 call that reported no tokens");
  expect(await json("stats", "--flow", "talks")).toMatchObject([
    { chains: 2, usage: { uncounted: 1 } },
  ]);
});

test("tick runs the files that chains remember and exits, and wake --id drops a repeat", async () => {
  const body = `step("listens", async (_, ctx) => mark([await ctx.waitFor("paid"), await ctx.waitFor("paid")]))`;
  const { run, json, lines, runtime } = project({ "f.mjs": flow(body) });
  // Chains of the same name from another file are due first, and are not this file's to run.
  const other = runtime({ f: asks });
  await run("run", "f.mjs", "x", "--id", "a");
  for (const id of ["x", "y", "z"]) {
    await other
      .chain("f", { id, labels: { file: "/nowhere/f.mjs", package: "other" } })
      .execute(id, { wait: false });
  }
  for (const [payload, id] of ["first", "first", "second"].entries()) {
    await run("wake", "a", "paid", String(payload), "--id", id, "--no-wait");
  }
  expect(await json("tick", "--for", "1m")).toEqual({ idle: true });
  expect(lines("marks")).toEqual(["0,2"]);
  expect(await other.list({ status: ChainStatus.READY })).toHaveLength(3);
});
