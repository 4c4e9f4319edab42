import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Validator } from "@cfworker/json-schema";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { flowFileSchema } from "./json-schema.js";
import { ROOT } from "./support.js";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const isValid = (text) =>
  new Validator(JSON.parse(read("flow.schema.json")), "7").validate(parse(text)).valid;

test("the published schema is the one that the loader checks: write-schema.ts updates it", () => {
  expect(JSON.parse(read("flow.schema.json"))).toEqual(flowFileSchema());
});

test("it accepts the support desk and every example in the manual", () => {
  const examples = [...read("docs/flow-files.md").matchAll(/^```yaml\n(.*?)^```/gms)];
  expect(examples.length).toBeGreaterThan(5);
  for (const text of [read("examples/support-desk/flow.yaml"), ...examples.map(([, it]) => it)]) {
    expect(isValid(text), text).toBe(true);
  }
});

test.each([
  "steps: []",
  "flow: { tempalte: a }",
  "flow: { template: a, value: b }",
  "flow: [{ loop: { agent: a, instrutions: b } }]",
  "flow: { ask: a }",
  "flow: { ask: a, fields: { ok: bool } }",
  "flow: { graph: { start: a, nodes: {}, edges: [{ from: a }] } }",
])("it refuses %s", (text) => {
  expect(isValid(text)).toBe(false);
});
