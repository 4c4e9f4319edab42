import { readFileSync } from "node:fs";
import { join, posix, relative } from "node:path";
import { rolldown } from "rolldown";
import { describe, expect, it } from "vitest";
import { CHECKOUT, filesIn } from "./files.js";

/** From the top down. The folders of one row may use each other. */
const LAYERS = [
  ["cli"],
  ["server", "temporal", "flowfile", "models", "mcp", "otel", "testing"],
  ["stores"],
  ["index.ts"],
  ["runtime"],
  ["agent"],
  ["chain"],
  ["flow"],
  ["engine"],
  ["core"],
];

const partOf = (file) => file.split("/")[1];
const depthOf = (file) => LAYERS.findIndex((row) => row.includes(partOf(file)));

/** Imports of types count too. */
function importsOf(file) {
  const source = readFileSync(join(CHECKOUT, file), "utf8");
  const found = source.matchAll(
    /^(?:import|export) (type )?[^;"`=(]*?(?:from )?"([^"]+)";|\bimport\("([^"]+)"\)/gm,
  );
  return [...found]
    .map(([, type, fixed, lazy]) => ({ specifier: fixed ?? lazy, isType: type !== undefined }))
    .filter(({ specifier }) => specifier.startsWith("."))
    .map(({ specifier, isType }) => ({ target: posix.join(file, "..", specifier), isType }));
}

describe("layers", () => {
  const sources = filesIn("src", /\.ts$/);

  it("has a place for every file", () => {
    expect(sources.filter((file) => depthOf(file) === -1)).toEqual([]);
  });

  it("imports downward only", () => {
    const edges = sources.flatMap((file) =>
      importsOf(file).map(({ target }) => [file, target.replace(/\.js$/, ".ts")]),
    );
    expect(edges).toContainEqual(["src/flow/loop.ts", "src/engine/flow.ts"]);
    const upward = edges.filter(([file, target]) => depthOf(target) < depthOf(file));
    expect(upward).toEqual([]);
  });

  it("lets the Studio take nothing from the package but types", () => {
    const borrowed = filesIn("studio", /\.tsx?$/).flatMap((file) =>
      importsOf(file)
        .filter(({ target, isType }) => !isType && !target.startsWith("studio/"))
        .map(({ target }) => [file, target]),
    );
    expect(borrowed).toEqual([]);
  });
});

/** Each is loaded only for a value or a schema that needs it. */
const ON_DEMAND = [
  "@cfworker/json-schema",
  "lossless-json",
  "zod/v4/core",
  "zod-to-json-schema",
  "@valibot/to-json-schema",
];

describe("the root import", () => {
  it.each(["src/index.ts", "dist/index.js"])(
    "%s reaches no node: module, driver or provider, even lazily",
    async (entry) => {
      const build = await rolldown({
        input: join(CHECKOUT, entry),
        platform: "neutral",
        external: /^[@\w]/,
      });
      const { output } = await build.generate();
      await build.close();
      const reached = output
        .flatMap((chunk) => chunk.moduleIds)
        .map((id) => relative(CHECKOUT, id));
      expect(reached.filter((id) => /[\\/](stores|models)[\\/]/.test(id))).toEqual([]);
      const packages = output.flatMap(
        ({ code }) => code.match(/(?<=^import .*"|\bimport\(")[@\w][^"]*(?=")/gm) ?? [],
      );
      expect(new Set(packages)).toEqual(new Set(["devalue", ...ON_DEMAND]));
    },
  );
});
