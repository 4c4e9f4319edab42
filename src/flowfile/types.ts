import { z } from "zod";
import { messageOf } from "../core/errors.js";
import { isPlainObject } from "../core/plain.js";
import { suggest } from "../core/spelling.js";
import { describeValue } from "./check.js";
import type { Value } from "./source.js";
import { type Known, knownFields } from "./variables.js";

/** A type written in a flow file. */
interface Type {
  schema: z.ZodType;
  known: Known;
}

const NAMED: Record<string, z.ZodType> = {
  string: z.string(),
  number: z.number(),
  integer: z.int(),
  boolean: z.boolean(),
  any: z.unknown(),
};
export const TYPE_NAMES = Object.keys(NAMED);

const JSON_TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"];
const SCHEMA_LISTS = ["anyOf", "oneOf", "allOf", "prefixItems"];
const SCHEMA_MAPS = ["properties", "$defs"];
const KEYWORDS = [
  ...SCHEMA_LISTS,
  ...SCHEMA_MAPS,
  ..."$schema $ref type enum const title description default examples format pattern".split(" "),
  ..."minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf".split(" "),
  ..."items minItems maxItems uniqueItems required additionalProperties".split(" "),
];

const UNKNOWN: Type = { schema: z.unknown(), known: {} };

function isTypeName(data: unknown): data is string {
  return TYPE_NAMES.includes(data as string);
}

/** In `{ type: string, reason: string }`, `type` is just a field. */
function isJsonSchema({ members }: Value): boolean {
  const values = [...members].filter(([key]) => key !== "type").map(([, { data }]) => data);
  if (values.some(isTypeName)) return false;
  const type = [members.get("type")?.data].flat();
  if (type.every((each) => JSON_TYPES.includes(each as string))) return true;
  const isListed = ["enum", "anyOf", "oneOf", "allOf", "$ref"].some((key) => members.has(key));
  return isListed || (members.has("properties") && members.has("required"));
}

/** JSON Schema ignores a keyword it does not know, and a misspelt limit would be no limit. */
function checkKeywords(at: Value): void {
  if (typeof at.data === "boolean") return;
  if (!isPlainObject(at.data)) {
    at.report("Inside JSON Schema a type is a map, such as { type: string }.");
    return;
  }
  for (const [key, member] of at.members) {
    if (!KEYWORDS.includes(key)) {
      member.reportKey(`A schema has no keyword "${key}". ${suggest(key, KEYWORDS)}`);
    } else if (key === "items" || key === "additionalProperties") checkKeywords(member);
    else if ([...SCHEMA_LISTS, ...SCHEMA_MAPS].includes(key)) member.items.forEach(checkKeywords);
    else if (key === "type") {
      checkNames(Array.isArray(member.data) ? member.items : [member], "type", JSON_TYPES);
    } else if (key === "required" && at.get("properties")) {
      checkNames(member.items, "property", [...(at.get("properties") as Value).members.keys()]);
    }
  }
}

function checkNames(values: Value[], what: string, known: string[]): void {
  for (const value of values) {
    const name = String(value.data);
    if (!known.includes(name))
      value.report(`There is no ${what} "${name}". ${suggest(name, known)}`);
  }
}

function fromJsonSchema(at: Value): Type {
  const before = at.source.problems.count;
  checkKeywords(at);
  if (at.source.problems.count > before) return UNKNOWN;
  try {
    return { schema: z.fromJSONSchema(at.data as Known), known: at.data as Known };
  } catch (error) {
    return at.report(`The schema cannot be used: ${messageOf(error)}.`) ?? UNKNOWN;
  }
}

function fromList(at: Value, extra: "keep" | "drop"): Type {
  const choices = at.data as unknown[];
  const [first, second] = at.items;
  if (first && !second) {
    const { schema, known } = compileType(first, extra);
    return { schema: z.array(schema), known: { type: "array", items: known } };
  }
  if (!first || choices.some((choice) => typeof choice === "object")) {
    return at.report("Write [type] for a list, or two or more plain choices.") ?? UNKNOWN;
  }
  const isText = choices.every((choice) => typeof choice === "string");
  const schema = isText ? z.enum(choices) : z.literal(choices as z.core.util.Literal[]);
  return { schema, known: { type: isText ? "string" : undefined, enum: choices } };
}

/** A map of types by name. A name that ends in `?` is optional. */
export function compileFields(
  at: Value,
  extra: "keep" | "drop" = "drop",
): { fields: Record<string, z.ZodType>; known: Known } {
  if (!isPlainObject(at.data)) {
    at.report(
      `Fields are a map, such as { approved: boolean }, but this is ${describeValue(at.data)}.`,
    );
    return { fields: {}, known: {} };
  }
  const all = [...at.members].map(([key, member]) => {
    const { schema, known } = compileType(member, extra);
    const name = key.replace(/\?$/, "");
    return { name, known, schema: name === key ? schema : schema.optional() };
  });
  return {
    fields: Object.fromEntries(all.map(({ name, schema }) => [name, schema])),
    known: knownFields(all.map(({ name, known }) => [name, known])),
  };
}

/** Reads a type. `extra` says what becomes of fields that a map of fields does not name. */
export function compileType(at: Value, extra: "keep" | "drop"): Type {
  const { data } = at;
  if (isTypeName(data)) return { schema: NAMED[data] as z.ZodType, known: { type: data } };
  if (Array.isArray(data)) return fromList(at, extra);
  if (!isPlainObject(data)) {
    const hint = suggest(String(data), TYPE_NAMES);
    return at.report(`There is no type ${describeValue(data)}. ${hint}`) ?? UNKNOWN;
  }
  if (isJsonSchema(at)) return fromJsonSchema(at);
  const { fields, known } = compileFields(at, extra);
  return { schema: extra === "keep" ? z.looseObject(fields) : z.object(fields), known };
}
