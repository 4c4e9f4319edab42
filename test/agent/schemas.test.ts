// How a schema is described to a model, and how the model's JSON is read by it.
import { agent, branch, parallel, step, tool } from "batonflow";
import * as v from "valibot";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod3";
import { serve } from "./support.js";

/** Has a model call a tool with the JSON text `args`. Gives what the tool got and the model was told. */
async function call(input, args) {
  const { model, requests } = await serve({ calls: [{ name: "t", args }] }, { text: "ok" });
  const got = [];
  const t = tool({ description: "A tool", input, run: (value) => void got.push(value) });
  await agent("a", { model, tools: { t } }).run("x");
  const offered = requests[0].body.tools[0].function.parameters;
  return { got, offered, told: requests[1].body.messages.at(-1).content };
}

async function read(output, text) {
  const { model } = await serve({ text });
  return agent("a", { model, output }).run("x");
}

describe.each([
  ["zod", z, (schema) => schema.optional()],
  ["zod 3", z3, (schema) => schema.optional()],
  ["zod/mini", mini, mini.optional],
  ["Valibot", v, v.optional],
])("a schema of %s", (_, library, optional) => {
  const { object, string, date, bigint, array } = library;
  const schema = object({
    city: string(),
    at: date(),
    ids: array(bigint()),
    note: optional(string()),
  });
  const sent =
    '{"city":"Oslo","at":"2031-05-03T09:30:00Z","ids":[1234567890123456789,"7"],"note":null}';
  const value = {
    city: "Oslo",
    at: new Date("2031-05-03T09:30:00Z"),
    ids: [1234567890123456789n, 7n],
  };

  it("goes out with its fields, and reads dates, long numbers and null for an optional field", async () => {
    const { got, offered } = await call(schema, sent);
    expect(offered).toMatchObject({
      properties: {
        city: { type: "string" },
        at: { format: "date-time" },
        ids: { items: { type: "integer" } },
      },
      required: ["city", "at", "ids"],
    });
    expect(got).toEqual([value]);
    expect(await read(schema, sent)).toEqual(value);
  });

  it("is refused when the flow is built if JSON cannot hold it", async () => {
    const { model } = await serve();
    const seen = library.set(string());
    for (const inner of [seen, array(library.nullable(seen)), library.lazy(() => seen)]) {
      const output = object({ inner });
      expect(() => agent("a", { model, output })).toThrow("JSON cannot hold a set");
      expect(() => tool({ description: "A tool", input: output, run() {} })).toThrow("a set");
    }
  });

  it("leaves out a field or an alternative that JSON cannot hold", async () => {
    const input = object({
      seen: optional(library.set(string())),
      size: library.union([library.number(), library.nan()]),
    });
    const { got, offered } = await call(input, '{"size":1}');
    expect(offered.properties).toEqual({ size: { anyOf: [{ type: "number" }] } });
    expect(got).toEqual([{ size: 1 }]);
  });

  it("may name a schema that is defined after the flow", async () => {
    const { model } = await serve({ text: '{"at":"2031-05-03"}' });
    const reader = agent("a", { model, output: object({ at: library.lazy(() => later) }) });
    const later = date();
    expect(await reader.run("x")).toEqual({ at: new Date("2031-05-03") });
  });

  it("reads a bigint that may be null", async () => {
    expect(await read(object({ id: library.nullable(bigint()) }), '{"id":4}')).toEqual({ id: 4n });
  });

  it("takes an object of a union without the field input around it", async () => {
    const input = library.union([object({ a: string() }), object({ b: string() })]);
    expect((await call(input, '{"b":"x"}')).got).toEqual([{ b: "x" }]);
    expect((await call(input, '{"input":{"b":"x"}}')).got).toEqual([{ b: "x" }]);
  });
});

it.each([z, z3])("takes a type that JSON lacks when a preprocess makes it", async (library) => {
  const seen = library.preprocess((list) => new Set(list), library.set(library.string()));
  expect(await read(library.object({ seen }), '{"seen":["a"]}')).toEqual({ seen: new Set("a") });
});

it.each([z.instanceof(URL), v.instance(URL)])("refuses an instance of a class", (input) => {
  expect(() => tool({ description: "A tool", input, run() {} })).toThrow("an instance of URL");
});

it("describes the fields that Valibot's required wraps", async () => {
  const input = v.required(v.partial(v.object({ city: v.string(), at: v.date() })));
  const { got, offered } = await call(input, '{"city":"Oslo","at":"2031-05-03"}');
  expect(offered.properties.city).toEqual({ type: "string" });
  expect(got).toEqual([{ city: "Oslo", at: new Date("2031-05-03") }]);
});

it("reads JSON Schema in the spelling of OpenAPI and older drafts", async () => {
  const properties = {
    price: { type: "number", minimum: 0, exclusiveMinimum: true, required: true },
    size: { type: "string", enum: ["S"], nullable: true },
  };
  const input = { type: "object", properties };
  const { got, offered } = await call(input, '{"price":0.5,"size":null}');
  expect(got).toEqual([{ price: 0.5, size: null }]);
  expect(offered.properties.price).toEqual({ type: "number", exclusiveMinimum: 0 });
  expect(offered.required).toEqual(["price"]);
  expect((await call(input, '{"price":0}')).got).toEqual([]);
});

it("does not run a tool whose JSON Schema is not an object without its input", async () => {
  expect((await call({ type: "string" }, "{}")).got).toEqual([]);
});

it("refuses a schema that gives no JSON Schema when the flow is built", async () => {
  const { model } = await serve();
  const opaque = { "~standard": { version: 1, vendor: "other", validate: (value) => ({ value }) } };
  expect(() => tool({ description: "A tool", input: opaque, run() {} })).toThrow(
    "cannot be described",
  );
  expect(() => agent("a", { model, output: opaque })).toThrow("cannot be described");
  const flow = step("s", { input: opaque }, () => {});
  expect(() => agent("a", { model, tools: { flow } })).toThrow("cannot be described");
});

it.each([
  ["a long id as text", z.string(), "1234567890123456789", "1234567890123456789"],
  ["a large quantity", z.number(), "6.02e23", 6.02e23],
  ["null where null is allowed", z.string().nullish(), "null", null],
  ["null for a field with a default", z.number().default(3), "null", 3],
  ["a day as a date", z.date(), '"2031-05-03"', new Date("2031-05-03")],
  [
    "a date as text where text is allowed",
    z.union([z.string(), z.date()]),
    '"2031-05-03"',
    "2031-05-03",
  ],
  ["a day as an instance of Date", z.instanceof(Date), '"2031-05-03"', new Date("2031-05-03")],
  ["a choice in other capitals", z.enum(["Big cat", "dog"]).nullable(), '"Big Cat"', "Big cat"],
  ["a measured constant", z.number(), "6.02214076123e23", 6.02214076123e23],
  [
    "an offset where UTC is asked for",
    z.iso.datetime(),
    '"2031-05-03T01:30:00+02:00"',
    "2031-05-02T23:30:00Z",
  ],
  [
    "an offset where one is allowed",
    z.iso.datetime({ offset: true }),
    '"2031-05-03T01:30:00+02:00"',
    "2031-05-03T01:30:00+02:00",
  ],
  ["a list written as text", z.array(z.number()), '"[1, 2]"', [1, 2]],
])("reads %s", async (_, field, json, value) => {
  expect((await call(z.object({ field }), `{"field":${json}}`)).got).toEqual([{ field: value }]);
});

it.each([
  [
    "an id that a number would round",
    z.number(),
    "1234567890123456789",
    "too long to be held exactly",
  ],
  ["a day that does not exist", z.date(), '"2031-02-30"', "write a real date"],
  ["a time without its zone", z.date(), '"2031-05-03T09:30"', "with its time and zone"],
  ["a choice that could be either of two", z.enum(["mW", "MW"]), '"mw"', "field"],
  ["null for a required field", z.string(), "null", "field"],
])("does not run a tool with %s", async (_, field, json, problem) => {
  const { got, told } = await call(z.object({ field }), `{"field":${json}}`);
  expect(got).toEqual([]);
  expect(told).toContain(problem);
});

it("checks plain JSON Schema and applies its defaults", async () => {
  const properties = {
    n: { type: "integer", minimum: 1 },
    unit: { type: "string", default: "kg" },
  };
  const input = { type: "object", properties, required: ["n"] };
  expect((await call(input, '{"n":2}')).got).toEqual([{ n: 2, unit: "kg" }]);
  expect(await call(input, '{"n":0}')).toMatchObject({
    got: [],
    told: expect.stringContaining("n: "),
  });
});

it("offers the fields of every member of a parallel", async () => {
  const member = (name) =>
    step(name, { input: z.object({ [name]: z.number() }) }, (input) => input[name]);
  const { model, requests } = await serve(
    { calls: [{ name: "both", args: { a: 1, b: 2 } }] },
    { text: "ok" },
  );
  await agent("a", { model, tools: { both: parallel([member("a"), member("b")]) } }).run("x");
  expect(requests[0].body.tools[0].function.parameters.required).toEqual(["a", "b"]);
  expect(requests[1].body.messages.at(-1).content).toBe("[1,2]");
});

it("offers the fields of a branch's runners beside its condition's", async () => {
  const taking = (name, fields, run) => step(name, { input: z.object(fields) }, run);
  const id = z.string();
  const desk = branch(
    taking("pick", { kind: z.string() }, ({ kind }) => kind),
    {
      refund: taking("refund", { id, on: z.date() }, ({ on }) => on.getUTCFullYear()),
      track: taking("track", { id }, () => "sent"),
    },
  );
  const args = { kind: "refund", id: "7", on: "2031-05-03" };
  const { model, requests } = await serve({ calls: [{ name: "desk", args }] }, { text: "ok" });
  await agent("a", { model, tools: { desk } }).run("x");
  const { properties, required } = requests[0].body.tools[0].function.parameters;
  expect(Object.keys(properties).sort()).toEqual(["id", "kind", "on"]);
  expect(required).toEqual(["kind", "id"]);
  expect(requests[1].body.messages.at(-1).content).toBe("2031");
});
