import { stripVTControlCharacters } from "node:util";
import { Chain, parallel, step } from "batonflow";
import { describe, expect, test } from "vitest";
import { showStore } from "../../src/cli/project/store.js";
import { LiveView } from "../../src/cli/terminal/live.js";
import { safeJson, safeText } from "../../src/cli/terminal/text.js";
import { commandsIn, flow, project } from "./project.js";

async function watch(subject) {
  let screen = "";
  const view = new LiveView((text) => {
    screen += text;
  });
  await new Chain(subject, { onEvent: view.hear }).execute("x");
  view.finish();
  return stripVTControlCharacters(screen);
}

describe("the live view", () => {
  test("keeps the text of parallel steps apart", async () => {
    const talker = (name: string) =>
      step(name, async (_, ctx) => {
        for (const piece of [1, 2, 3]) await ctx.write(`${name}${piece} `);
      });
    const screen = await watch(parallel([talker("a"), talker("b")]));
    expect(screen).toContain("parallel/0/a\n  a1 a2 a3 \n");
    expect(screen).toContain("parallel/1/b\n  b1 b2 b3 \n");
  });

  test("says when text is discarded", async () => {
    const flaky = step("s", { retry: { delay: 0 } }, async (_, ctx) => {
      await ctx.write(`try ${ctx.attempt}`);
      if (ctx.attempt === 1) throw new Error("cut");
    });
    expect(await watch(flaky)).toMatch(/try 1\n.*discarded.*cut\ns\n {2}try 2\n/);
  });
});

describe("untrusted text", () => {
  const hostile = "a\u001b]0;title\u0007\u009b2J\rb\u202e";

  test("is spelled out, and keeps its value in JSON", () => {
    expect(safeText(`${hostile}\r\n\té`)).toBe("a\\x1b]0;title\\x07\\x9b2J\\x0db\\u202e\n\té");
    expect(safeJson(hostile)).toMatch(/^[ -~]+$/);
    expect(JSON.parse(safeJson(hostile))).toBe(hostile);
  });

  test("reaches no output as a control character or as a command", async () => {
    const body = `sequential(async (text, ctx) => { await ctx.write(text); await ctx.ask(text, { ok: z.enum([text]) });
      throw new Error(text); })`;
    const { run, shell } = project({ "f.ts": flow(body) });
    const paused = await run(
      "run",
      "f.ts",
      `${hostile}\n  batonflow cancel a`,
      "--id",
      "a",
      "--verbose",
    );
    const listed = await run("requests");
    expect(commandsIn(listed.stdout)).toEqual([expect.stringContaining("batonflow resume a")]);
    const failed = await shell(commandsIn(listed.stdout)[0]);
    expect(failed.code).toBe(1);
    for (const { stdout, stderr } of [paused, listed, failed, await run("show", "a")]) {
      expect(stdout + stderr).toContain("\\x1b");
      expect(stdout + stderr).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u);
    }
  });
});

test.each([
  ["postgres://u:secret@db:5432/x?schema=s", "postgres://u@db:5432/x?schema=s"],
  ["postgresql://db/x?password=secret&sslmode=require", "postgresql://db/x?sslmode=require"],
  ["postgres://u:se@cret@db/x", "postgres://u@db/x"],
  ["postgres://u@db:5432/x?password=se@cret", "postgres://u@db:5432/x"],
  ["postgres://db:5432/x?password=se@cret", "postgres://db:5432/x"],
  ["postgres://u:secret@/x?host=/run/pg", "postgres://u@/x?host=%2Frun%2Fpg"],
])("the store %s is shown without its password", (url, shown) => {
  expect(showStore(url)).toBe(shown);
});

describe("on a terminal", () => {
  test("a question is asked in place, and a doubtful answer is asked again", async () => {
    const { onTerminal } = project({ "f.ts": flow("approve()") });
    const { child, seen, done } = onTerminal("run", "f.ts", "x");
    await expect.poll(() => seen.stderr).toContain("yes or no");
    child.stdin.write("ye\r");
    await expect.poll(() => seen.stderr).toContain("Type yes or no");
    child.stdin.write("s\r");
    const { code, stdout } = await done;
    expect([code, JSON.parse(stdout)]).toEqual([0, { approved: true }]);
  });

  test.each([
    [{}, true],
    [{ NO_COLOR: "1" }, false],
  ])("with %j, colour is %s", async (env, coloured) => {
    const { onTerminal } = project({ "f.ts": flow(`step("s", () => 1)`) }, env);
    const { stderr } = await onTerminal("run", "f.ts", "x").done;
    expect([stderr.includes("✓"), stderr.includes("\u001b")]).toEqual([true, coloured]);
  });
});
