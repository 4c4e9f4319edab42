import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { batonflow, folderWith } from "../flowfile/support.js";
import { flow, project, ROOT } from "./project.js";

const tsconfig = (compilerOptions, more = {}) => JSON.stringify({ compilerOptions, ...more });
const ALIAS = { paths: { "@/*": ["./src/*"] } };

/** Two apps with the same alias, whose flows pause and then say which settings they got. */
function monorepo(type) {
  const app = (name) => ({
    [`${name}/tsconfig.json`]: tsconfig({ ...ALIAS, experimentalDecorators: name === "desk" }),
    [`${name}/src/settings.ts`]: `export const account: string = "${name}";`,
    [`${name}/src/steps.ts`]: `export { account as default } from "@/settings";
      import { account } from "@/settings";
      export const say = () => account;`,
    [`${name}/src/${name}.yaml`]: "flow: { use: ./steps.ts#say }",
    [`${name}/src/${name}.ts`]: flow(
      `sequential(approve(), async () => [account, (await import("@/steps")).say(), shared, kit, style])`,
      `import { account } from "@/settings";
      import { shared } from "../../shared";
      import { kit } from "../../kit/src/index.js";
      let style;
      const spy = (...given: unknown[]): any => { style = given.length === 1 ? "legacy" : "standard"; };
      @spy class Marked {}`,
    ),
  });
  return {
    "package.json": JSON.stringify({ type }),
    ...app("desk"),
    ...app("billing"),
    "shared.ts": `export const shared = "shared";`,
    "kit/tsconfig.json": tsconfig(ALIAS),
    "kit/src/settings.ts": `export const account = "kit";`,
    "kit/src/index.ts": `export { account as kit } from "@/settings";`,
  };
}
const DESK = ["desk", "desk", "shared", "kit", "legacy"];
const BILLING = ["billing", "billing", "shared", "kit", "standard"];

describe.each(["module", "commonjs"])('under "type": "%s"', (type) => {
  test("a flow gets its own tsconfig, wherever the command is typed", async () => {
    const root = folderWith(monorepo(type));
    const run = (folder, ...args) =>
      batonflow(join(root, folder), [...args, "--json", "--store", join(root, "c.db")]);
    expect((await run(".", "run", "desk/src/desk.ts", "x", "--id", "a")).code).toBe(3);
    const resumed = await run("billing", "resume", "a", "approved=yes");
    expect(JSON.parse(resumed.stdout).result).toEqual(DESK);
    const fromFile = await run("billing", "run", "../desk/src/desk.yaml", "x");
    expect(JSON.parse(fromFile.stdout).result).toBe("desk");
  });

  test("one worker serves two projects, each by its own tsconfig", async () => {
    const { run, start, runtime } = project(monorepo(type));
    for (const id of ["desk", "billing"]) {
      await run("run", `${id}/src/${id}.ts`, "x", "--id", id);
      await run("resume", id, "approved=yes", "--no-wait");
    }
    start("worker");
    const reader = runtime();
    await expect.poll(async () => (await reader.open("desk")).result).toEqual(DESK);
    await expect.poll(async () => (await reader.open("billing")).result).toEqual(BILLING);
  });

  test("so does loadFlow in a program", async () => {
    const entry = pathToFileURL(join(ROOT, "dist/flowfile/index.js"));
    const { node } = project({
      ...monorepo(type),
      "main.mjs": `import { loadFlow } from "${entry}";
        for (const app of ["desk", "billing"]) console.log(await (await loadFlow(\`\${app}/src/\${app}.yaml\`)).run(1));`,
    });
    expect(await node("main.mjs").done).toMatchObject({ stdout: "desk\nbilling\n", stderr: "" });
  });

  test("a referenced tsconfig counts, and its aliases reach files outside the project", async () => {
    const { json } = project({
      "package.json": JSON.stringify({ type }),
      "app/tsconfig.json": tsconfig(
        {},
        { files: [], references: [{ path: "./tsconfig.app.json" }] },
      ),
      "app/tsconfig.app.json": tsconfig(ALIAS, { include: ["src"] }),
      "app/src/word.ts": `export const word = "hi";`,
      "app/src/f.ts": `import { word } from "../../shared"; export default () => word;`,
      "shared.ts": `export { word } from "@/word";`,
    });
    expect((await json("run", "app/src/f.ts", "x")).result).toBe("hi");
  });

  test("a flow without a tsconfig does not get that of the working folder", async () => {
    const root = folderWith({
      ...monorepo(type),
      "f.ts": `import { account } from "@/settings"; export default () => account;`,
    });
    const { code, stderr } = await batonflow(join(root, "desk"), ["run", "../f.ts", "x"]);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/Cannot find .*@\/settings/)]);
  });
});

describe.each([{ type: "commonjs" }, {}])("a CommonJS project with %j", (manifest) => {
  const files = {
    "package.json": JSON.stringify(manifest),
    "node_modules/made/index.js": "const api = {}; api.named = 'named'; module.exports = api;",
    "node_modules/compiled/index.js": "exports.__esModule = true; exports.default = 'default';",
    "node_modules/modern/package.json": '{ "type": "module", "exports": { "import": "./a.js" } }',
    "node_modules/modern/a.js": "export const modern = 'modern';",
    "state.ts": "export const state = { folder: __dirname };",
  };

  test("has its globals and imports, one copy of each module, and the command's package", async () => {
    const { json, folder } = project({
      ...files,
      "f.ts": `import { FlowError } from "batonflow";
        import { named } from "made";
        import compiled from "compiled";
        import { state } from "./state";
        export default async () => [
          named, compiled, state.folder, require("./state").state === state,
          FlowError === (await import("batonflow")).FlowError,
        ];`,
      "assigned.ts": "export = (text: string) => text + 1;",
      "required.js": `module.exports = require("batonflow").step("s", () => require("./state").state.folder);`,
    });
    expect((await json("run", "f.ts", "x")).result).toEqual([
      "named",
      "default",
      folder,
      true,
      true,
    ]);
    expect((await json("run", "assigned.ts", "x")).result).toBe("x1");
    expect((await json("run", "required.js", "x")).result).toBe(folder);
  });

  test("still loads what can only be an ES module", async () => {
    const { json } = project({
      ...files,
      "late.ts": `export const late = await "late";`,
      "awaits.ts": `import { late } from "./late"; export default () => late;`,
      "imports.ts": `import { modern } from "modern"; export default () => modern;`,
      "where.ts": `export const where = () => import.meta.resolve("modern");`,
      "resolves.ts": `export { where as default } from "./where";`,
      "there.mjs": `export const there = () => import.meta.resolve("modern");`,
      "plain.ts": `export { there as default } from "./there.mjs";`,
    });
    expect((await json("run", "awaits.ts", "x")).result).toBe("late");
    expect((await json("run", "imports.ts", "x")).result).toBe("modern");
    expect((await json("run", "resolves.ts", "x")).result).toMatch(/modern\/a\.js$/);
    expect((await json("run", "plain.ts", "x")).result).toMatch(/modern\/a\.js$/);
  });

  test("runs each file once, whichever module system reaches it first", async () => {
    const { run } = project({
      ...files,
      "count.ts": `console.error("loaded"); let n = 0; export default () => ++n;`,
      "sync.ts": `import count from "./count"; export default () => count();`,
      "awaits.ts": `import count from "./count"; await 0; export default () => count();`,
      "late.ts": `import count from "./count"; import "modern"; export default () => count() + 1;`,
      "a.yaml": "flow: [{ use: ./sync.ts }, { use: ./awaits.ts }]",
      "b.yaml": "flow: [{ use: ./awaits.ts }, { use: ./sync.ts }]",
    });
    for (const file of ["late.ts", "a.yaml", "b.yaml"])
      expect(await run("run", file, "x")).toMatchObject({ stdout: "2\n", stderr: "loaded\n" });
  });

  test("keeps its variables in what an ES module imports", async () => {
    const { json, folder } = project({
      ...files,
      "own.ts": `const __dirname = "own"; export const own = [__dirname, require("made").named];`,
      "f.ts": `import { state } from "./state"; import { own } from "./own";
        await 0; export default () => [state.folder, ...own];`,
    });
    expect((await json("run", "f.ts", "x")).result).toEqual([folder, "own", "named"]);
  });

  test.each(["f.cjs", "f.cts"])("%s may name its default among its exports", async (file) => {
    const { json } = project({
      ...files,
      [file]: `module.exports = { default: () => "hi", middleware: [async (_, next) => "m:" + await next()] };`,
    });
    expect((await json("run", file, "x")).result).toBe("m:hi");
  });
});

test("a tsconfig that cannot be read is named, and the flow still runs", async () => {
  const { run } = project({
    "tsconfig.json": '{ "extends": "@company/not-installed" }',
    "f.ts": "export default (text: string) => text;",
  });
  expect(await run("run", "f.ts", "x")).toMatchObject({
    stdout: "x\n",
    stderr: expect.stringMatching(/tsconfig\.json cannot be read/),
  });
});

describe("a module's exports", () => {
  const wrapping = (mark) =>
    flow(
      `step("say", () => "hi")`,
      `export const middleware = [async (_, next) => "${mark}" + await next()];`,
    );

  test("middleware surrounds the steps of its own flow and of no other", async () => {
    const { json, run, start, runtime } = project({
      "a.mjs": wrapping("a:"),
      "b.mjs": wrapping("b:"),
      "c.mjs": flow(`step("say", () => "hi")`),
    });
    expect((await json("run", "a.mjs", "x")).result).toBe("a:hi");
    const ids = ["a", "b", "c"];
    for (const id of ids) await run("run", `${id}.mjs`, "x", "--id", id, "--no-wait");
    start("worker", "a.mjs", "b.mjs", "c.mjs");
    const reader = runtime();
    const results = () => Promise.all(ids.map(async (id) => (await reader.open(id)).result));
    await expect.poll(results).toEqual(["a:hi", "b:hi", "hi"]);
  });

  test("a setting that the command does not use is named", async () => {
    const { run } = project({
      "f.mjs": flow("() => 1", "export const limits = {}, middlewares = [], helper = 1;"),
    });
    const { code, stderr } = await run("run", "f.mjs", "x");
    expect([code, stderr.match(/(?<=export ")\w+/g)]).toEqual([0, ["limits", "middlewares"]]);
  });
});

describe(".env", () => {
  const reading = (content) =>
    project({ ".env": content, "f.mjs": "export default () => process.env.SECOND;" }).run(
      "run",
      "f.mjs",
      "x",
    );

  test.each([
    "FIRST=a\n  \n  # a note\n\tSECOND=€ b\n",
    "FIRST=\rexport SECOND = '€ b' # a note\r",
    'FIRST="one\r\ntwo words\r\n"\r\nSECOND=€ b',
    Buffer.from("\ufeffSECOND=€ b\r\n", "utf16le"),
    Buffer.from("SECOND=\x80 b", "latin1"),
  ])("loses no variable: %#", async (content) => {
    expect(await reading(content)).toMatchObject({ stdout: "€ b\n", stderr: "" });
  });

  test("a line that sets nothing is named once, without its text", async () => {
    const { stdout, stderr } = await reading("SECOND=b\nset KEY=hunter2\n");
    expect(stdout).toBe("b\n");
    expect(stderr).toMatch(/^\S+\.env:2: This line is not NAME=value, so it sets nothing\.\n$/);
  });
});

test("on Bun, where a hook breaks the store's driver, require is left as it is", async () => {
  const command = pathToFileURL(join(ROOT, "dist/cli/main.js"));
  const { node } = project({
    "f.mjs": `import Module from "node:module";
      export default () => Module._resolveFilename === globalThis.original;`,
    "bun.mjs": `import Module from "node:module";
      globalThis.original = Module._resolveFilename;
      process.versions.bun = "1.3.0";
      process.argv.push("run", "f.mjs", "x");
      await import("${command}");`,
  });
  expect((await node("bun.mjs").done).stdout).toBe("true\n");
});
