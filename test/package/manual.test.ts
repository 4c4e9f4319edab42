import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import { step } from "batonflow";
import { loadFlow } from "batonflow/flowfile";
import { scriptedModel } from "batonflow/testing";
import { marked } from "marked";
import { afterAll, afterEach, describe, expect, it, vi } from "vitest";
import { CHECKOUT, filesIn } from "./files.js";

const PAGES = ["README.md", "CONTRIBUTING.md", ...filesIn("docs", /\.md$/)];

const textOf = (page) => readFileSync(join(CHECKOUT, page), "utf8");

function tokensOf(page, ...types) {
  const found = [];
  marked.walkTokens(marked.lexer(textOf(page)), (token) => {
    if (types.includes(token.type)) found.push(token);
  });
  return found;
}

function samplesIn(...languages) {
  return PAGES.flatMap((page) =>
    tokensOf(page, "code")
      .filter(({ lang }) => languages.includes(lang?.split(" ")[0]))
      .map(({ text }, index) => ({ name: `${page} sample ${index + 1}`, text })),
  );
}

// Inside the checkout, "batonflow" resolves to the built package and the rest to its dependencies.
mkdirSync(join(CHECKOUT, ".batonflow"), { recursive: true });
const scratch = mkdtempSync(join(CHECKOUT, ".batonflow/samples-"));
afterAll(() => rmSync(scratch, { recursive: true }));

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

describe("TypeScript samples", () => {
  // A sample that augments the package would change its types for all the others.
  it.each([false, true])("type-check under strict, augmenting the package: %s", (augments) => {
    const samples = samplesIn("ts", "typescript").filter(
      ({ text }) => text.includes("declare module") === augments,
    );
    expect(samples).not.toEqual([]);
    for (const { name, text } of samples) write(join(scratch, `${name}.ts`), text);
    const compilerOptions = {
      target: "es2023",
      module: "nodenext",
      moduleDetection: "force",
      types: ["node"],
      strict: true,
      skipLibCheck: true,
      noEmit: true,
    };
    const files = samples.map(({ name }) => `${name}.ts`);
    write(join(scratch, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
    const tsc = join(CHECKOUT, "node_modules/typescript/bin/tsc");
    const checked = spawnSync(process.execPath, [tsc], { cwd: scratch, encoding: "utf8" });
    expect(checked.stdout + checked.stderr).toBe("");
    expect(checked.status).toBe(0);
  });
});

// A `yaml` block is a flow file or one of its steps. YAML of any other kind is marked `yml`.
describe("flow-file samples", () => {
  afterEach(() => vi.unstubAllEnvs());

  /** The reader's own modules export whatever a sample asks of them. */
  function standIns(text) {
    const exportAt = (line, name) => {
      if (/^\W*model:/.test(line)) return [name, scriptedModel([])];
      return [name, step(name, (input) => input)];
    };
    const named = [...text.matchAll(/\.[jt]s#(\w+)/g)].map(({ 1: name, index }) =>
      exportAt(text.slice(text.lastIndexOf("\n", index), index), name),
    );
    return Object.fromEntries([exportAt("", "default"), ...named]);
  }

  it.each(samplesIn("yaml"))("$name loads", async ({ text }) => {
    const folder = mkdtempSync(join(scratch, "flow-"));
    for (const [path, isFlow] of text.matchAll(/(?<!\.)\.\/[\w/-]+\.(?:(ya?ml)|[jt]s)\b/g)) {
      write(join(folder, path), isFlow ? "flow: { value: input }" : "");
    }
    for (const [, name] of text.matchAll(/\$\{(\w+)\}/g)) vi.stubEnv(name, "openai/stand-in");
    const file = join(folder, "sample.yaml");
    const whole = /^flow:/m.test(text)
      ? text
      : `model: openai/stand-in\nflow:\n${text.replace(/^/gm, "  ")}`;
    write(file, whole);
    const flow = await loadFlow(file, { importModule: async () => standIns(text) });
    expect(flow.run).toBeTypeOf("function");
  });
});

describe("links", () => {
  const anchorOf = ({ text }) =>
    text
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-");

  function leadsSomewhere(page, href) {
    const [path, anchor] = decodeURI(href).split("#");
    const target = path ? posix.join(page, "..", path) : page;
    if (target.startsWith("..") || !existsSync(join(CHECKOUT, target))) return false;
    if (!anchor || !target.endsWith(".md")) return true;
    return tokensOf(target, "heading").map(anchorOf).includes(anchor);
  }

  it.each(PAGES)("in %s lead to a file and heading that exist", (page) => {
    const relative = tokensOf(page, "link", "image")
      .map(({ href }) => href)
      .filter((href) => !/^\w+:/.test(href));
    expect(relative.filter((href) => !leadsSomewhere(page, href))).toEqual([]);
  });

  it("lead from the README to every page", () => {
    const linked = tokensOf("README.md", "link").map(({ href }) =>
      posix.normalize(href.split("#")[0]),
    );
    expect(PAGES.slice(1).filter((page) => !linked.includes(page))).toEqual([]);
  });
});
