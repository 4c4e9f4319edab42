import { expect, test } from "vitest";
import { z } from "zod";
import { guessValue, parseAssignments, readValue } from "../../src/cli/chain/values.js";
import { toJsonSchema } from "../../src/core/schema.js";

const read = (text: string, schema) => readValue(text, toJsonSchema(schema));

test.each([
  ["No", z.boolean(), false],
  ["yes", z.boolean(), true],
  ["TRUE", z.boolean(), true],
  ["yes", z.literal(true), true],
  ["01234", z.string(), "01234"],
  ["true", z.string(), "true"],
  ["", z.string(), ""],
  ["0", z.number(), 0],
  ["-1.5e2", z.number(), -150],
  ["HIGH", z.enum(["low", "high"]), "high"],
  ["no", z.enum(["yes", "no"]), "no"],
  ["a", z.enum(["A", "a"]), "a"],
  ["2", z.literal([1, 2]), 2],
  ["null", z.number().nullable(), null],
  ["7", z.union([z.string(), z.number()]), 7],
  ["007", z.union([z.string(), z.number()]), "007"],
  ["1, 2", z.array(z.number()), [1, 2]],
  ['["a,b"]', z.array(z.string()), ["a,b"]],
  ['{"a":1}', z.object({ a: z.number() }), { a: 1 }],
  ["yes", z.boolean().meta({ id: "flag" }), true],
])("%j is read by its schema", (text, schema, value) => {
  expect(read(text, schema)).toEqual({ value });
});

test.each([
  ["maybe", z.boolean(), "yes or no"],
  ["", z.boolean(), "yes or no"],
  ["", z.number(), "a number"],
  ["1,000", z.number(), "a number"],
  ["0x10", z.number(), "a number"],
  ["9007199254740993", z.number(), "a number"],
  ["1.5", z.int(), "a whole number"],
  ["mid", z.enum(["low", "high"]), '"low", or "high"'],
  ["AB", z.enum(["Ab", "aB"]), '"Ab", or "aB"'],
  ["1,x", z.array(z.number()), "a JSON array"],
])("%j is doubtful, and refused with what would do", (text, schema, expected) => {
  expect(read(text, schema).expected).toContain(expected);
});

test("without a schema, text becomes JSON only where nothing is lost", () => {
  const texts = ["7", "1.50", "12345678901234567890", "false", "no", "[1]"];
  expect(texts.map(guessValue)).toEqual([7, "1.50", "12345678901234567890", false, "no", [1]]);
});

test("a name is split at the first equals sign, and may be given once", () => {
  expect(parseAssignments(["a=b=c", "n:=1"])).toEqual([
    { name: "a", text: "b=c", isJson: false },
    { name: "n", text: "1", isJson: true },
  ]);
  expect(() => parseAssignments(["a=yes", "a=no"])).toThrow("twice");
});
