import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { commandsIn, flow, project, ROOT } from "./project.js";

const echo = flow("(input) => ({ input })");
const pay = flow(`sequential(step("find", () => mark("find")), approve(), (answer) => answer)`);

describe("run", () => {
  test("reads its input from an argument, a file or stdin", async () => {
    const { json, shell, write } = project({ "echo.mjs": echo });
    write("in.txt", Buffer.from("\ufeffcafé\r\n", "utf16le"));
    expect((await json("run", "echo.mjs", "01234")).result).toEqual({ input: "01234" });
    expect((await json("run", "echo.mjs", "-f", "in.txt")).result).toEqual({ input: "café" });
    const piped = await shell(`echo '{"a":[1]}' | batonflow run echo.mjs`);
    expect(JSON.parse(piped.stdout)).toEqual({ input: { a: [1] } });
    // Here stdin is left open and silent.
    expect((await json("run", "echo.mjs")).result).toEqual({});
  });

  test("reads the input and --set by the schemas of the steps, and loads .env", async () => {
    const body = `step("s", { input: z.number(), parameters: { zip: z.string(), vip: z.boolean() } },
      (n, ctx) => ({ n, ...ctx.memory.getAll(), key: process.env.KEY }))`;
    const { json } = project({ "f.ts": flow(body), ".env": "KEY=k" });
    const sets = ["zip=1234", "vip=No", "count=3", "code=007"].flatMap((s) => ["--set", s]);
    const { result } = await json("run", "f.ts", "21", ...sets);
    expect(result).toEqual({ n: 21, zip: "1234", vip: false, count: 3, code: "007", key: "k" });
  });

  test("JSON input that would lose digits is refused, and with --json so is bad usage", async () => {
    const { json } = project({ "echo.mjs": echo });
    const { error } = await json("run", "echo.mjs", '{"id":12345678901234567890}');
    expect(error.message).toContain("12345678901234567890 in quotes");
    expect((await json("run", "echo.mjs", "--idd", "a")).error.code).toBe("INVALID_ARGUMENT");
    expect(await json("list")).toEqual([]);
  });

  test("--json prints one object, whatever the steps print or return", async () => {
    const body = `() => { console.log("noise"); setInterval(() => {}, 1000); return new Map([["n", 1n]]); }`;
    const { run } = project({ "f.ts": flow(body) });
    const { stdout, stderr, code } = await run("run", "f.ts", "x", "--id", "a", "--json");
    const printed = {
      id: "a",
      status: "FINISHED_NORMAL",
      result: { n: "1" },
      requests: [],
      error: null,
    };
    expect([JSON.parse(stdout), stderr, code]).toEqual([printed, "noise\n", 0]);
  });

  test("loads a module as written, with the command's copy of the package, in any project", async () => {
    const source = `import { Chain } from "batonflow";
      import { Chain as Own } from ${JSON.stringify(join(ROOT, "dist/index.js"))};
      import { word } from "./word.js";
      export const context = await { word };
      export default (_: string, ctx: any) => [Chain === Own, ctx.context.word];`;
    const { json } = project({
      "package.json": "{}",
      "f.ts": source,
      "word.ts": `export const word: string = "hi";`,
      "old.js": "module.exports = (text) => text + 1;",
    });
    expect((await json("run", "f.ts", "x")).result).toEqual([true, "hi"]);
    expect((await json("run", "old.js", "x")).result).toBe("x1");
  });

  test("waits through a short sleep and not through a long one", async () => {
    const body = `sequential((_, ctx) => ctx.sleep(50), () => mark("short"), (_, ctx) => ctx.sleep("61 minutes"),
      (_, ctx) => ctx.waitFor("paid"))`;
    const { run, shell, lines } = project({ "f.ts": flow(body) });
    const first = await run("run", "f.ts", "x", "--id", "a");
    expect([first.code, lines("marks")]).toEqual([3, ["short"]]);
    const [wake] = commandsIn((await run("wake", "a")).stdout);
    const last = await shell(`${wake} '{"sum":5}'`);
    expect([last.code, JSON.parse(last.stdout)]).toEqual([0, { sum: 5 }]);
  });

  test("on Ctrl-C the running step finishes, the next does not start, and the command to go on works", async () => {
    const body = `sequential(step("a", async () => { mark("a"); await until("go"); }), step("b", () => mark("b")))`;
    const { start, shell, write, lines } = project({ "f.ts": flow(body) });
    const { child, seen, done } = start("run", "f.ts", "x");
    await expect.poll(() => lines("marks")).toEqual(["a"]);
    child.kill("SIGINT");
    await expect.poll(() => seen.stderr).toContain("resume");
    write("go");
    expect([(await done).code, lines("marks")]).toEqual([130, ["a"]]);
    expect((await shell(commandsIn(seen.stderr)[0])).code).toBe(0);
    expect(lines("marks")).toEqual(["a", "b"]);
  });
});

describe("resume", () => {
  test.each(["-x", `it's "$(touch hit)"; \`touch hit\` *`, "é\n\u001b[2J"])(
    "the printed command is safe to paste for the id %j",
    async (id) => {
      const { run, shell, lines, folder } = project({ "f.ts": pay });
      const paused = await run("run", "f.ts", "x", `--id=${id}`, "--store", "my chains.db");
      expect(paused.code).toBe(3);
      expect(paused.stdout).not.toContain("\u001b");
      const { stdout, code } = await shell(commandsIn(paused.stdout)[1]);
      expect([JSON.parse(stdout), code]).toEqual([{ approved: false }, 0]);
      expect([lines("marks"), existsSync(join(folder, "hit"))]).toEqual([["find"], false]);
    },
  );

  test("a refused answer gets one line, and leaves the chain as it was", async () => {
    const { run, runtime, folder } = project({ "f.ts": pay });
    await run("run", "f.ts", "x", "--id", "a");
    const before = await runtime().list();
    const refusals = [
      [["resume", "a", "approved=maybe"], /INVALID_ANSWER.*yes or no/],
      [["resume", "a", "aproved=yes"], /INVALID_ANSWER.*"approved"/],
      [["resume", "a", "approved=..."], /in place of the dots/],
      [["resume", "a", "approved=yes", "--request", "old"], /STALE_ANSWER/],
      [["resume", "a", "yes"], /name=value/],
      [["resume", "b", "approved=yes", "--store", "none.db"], /CHAIN_NOT_FOUND/],
      [["run", "f.ts", "y", "--id", "a"], /CHAIN_EXISTS/],
    ] as const;
    for (const [args, message] of refusals) {
      const { code, stdout, stderr } = await run(...args);
      expect([code, stdout, stderr.split("\n")]).toEqual([
        2,
        "",
        [expect.stringMatching(message), ""],
      ]);
    }
    expect(await runtime().list()).toEqual(before);
    expect(existsSync(join(folder, "none.db"))).toBe(false);
  });

  test("an answer that fits two requests in different ways is applied to neither", async () => {
    const body = `parallel([z.string(), z.number()].map((n) => (_, ctx) => ctx.ask("Which?", { n })))`;
    const { run, json } = project({ "f.ts": flow(body) });
    const { id, requests } = await json("run", "f.ts", "x");
    expect((await json("resume", id, "n=7")).error.code).toBe("AMBIGUOUS_ANSWER");
    const numeric = requests.find(({ parameters }) => parameters[0].schema.type === "number");
    expect((await run("resume", id, "n=7", "--request", numeric.id)).code).toBe(3);
    expect((await json("resume", id, "n=7")).result).toEqual([{ n: "7" }, { n: 7 }]);
  });
});

describe("bad input", () => {
  test.each([
    ["a missing file", ["nope.ts"], /no flow file "nope.ts"/],
    ["no default export", ["named.ts"], /no default export, only "desk"/],
    ["an export that is no flow", ["number.ts"], /default export of "number.ts"/],
    ["a syntax error", ["broken.ts"], /broken.ts:1/],
    ["an input the first step refuses", ["typed.ts", "ab"], /input is not valid/],
    ["another kind of store", ["typed.ts", "--store", "mysql://u:secret@localhost/x"], /SQLite/],
  ])("%s is refused without a stack, and stores nothing", async (_, args, message) => {
    const { run, runtime } = project({
      "named.ts": "export const desk = 1;",
      "number.ts": "export default 1;",
      "broken.ts": "export default (;",
      "typed.ts": flow(`sequential(step("s", { input: z.string().min(3) }, (x) => x))`),
    });
    const { code, stderr } = await run("run", ...args);
    expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
    expect(stderr).not.toMatch(/^\s+at |secret/m);
    expect(await runtime().list()).toEqual([]);
  });

  test("an unknown branch fails the chain with one message", async () => {
    const { run } = project({ "f.ts": flow("branch((key) => key, { help: () => 1 })") });
    const { code, stderr } = await run("run", "f.ts", "billing");
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/BRANCH_NOT_FOUND.*"billing".*"help"/),
    ]);
    expect(stderr).not.toMatch(/^\s+at /m);
  });
});
