import { FlowError } from "../../core/errors.js";
import { isPlainObject } from "../../core/plain.js";
import type { JsonSchema } from "../../core/schema.js";
import { usageError } from "../exit.js";

/** What a typed value was read as, or what it should have been. */
type Reading = { value: unknown; expected?: undefined } | { expected: string };

/** `name=text`, or `name:=json` for a value that is to be taken exactly. */
export type Assignment = { name: string; text: string; isJson: boolean };

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const WANTED: Record<string, string> = {
  boolean: "yes or no",
  number: "a number such as 12.5",
  integer: "a whole number",
  object: "a JSON object",
  array: "a JSON array or a list with commas",
  null: "null",
  string: "text",
};

/** Strings are matched too, so that digits inside them are passed over. */
const STRING_OR_NUMBER = /"(?:[^"\\]+|\\.)*"|-?\d[\d.eE+-]*/g;

/** An id of twenty digits would silently become another id. */
export function roundedNumberIn(json: string): string | undefined {
  if (!/\d{16}/.test(json)) return undefined;
  const isRounded = (token: string): boolean =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return json.match(STRING_OR_NUMBER)?.find(isRounded);
}

export function isJsonText(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function parseJson(text: string): unknown {
  return isJsonText(text) && roundedNumberIn(text) === undefined ? JSON.parse(text) : undefined;
}

function quotingAdvice(text: string): string {
  const rounded = /^\s*[[{]/.test(text) && roundedNumberIn(text);
  return rounded ? ` with ${rounded} in quotes, since it would lose digits` : "";
}

export function readJson(text: string): Reading {
  const value = parseJson(text);
  return value === undefined ? { expected: `JSON${quotingAdvice(text)}` } : { value };
}

/** The plain alternatives that a schema allows. */
function alternativesOf(given: JsonSchema, definitions = given.$defs): JsonSchema[] {
  const name = String(given.$ref).replace("#/$defs/", "");
  // A definition is not looked up again inside itself, so a recursive schema ends.
  const { [name]: schema = given, ...others } = (definitions ?? {}) as Record<string, JsonSchema>;
  const union = (schema.anyOf ?? schema.oneOf) as JsonSchema[] | undefined;
  if (union) return union.flatMap((each) => alternativesOf(each, others));
  if (Array.isArray(schema.enum)) return schema.enum.map((value) => ({ const: value }));
  return Array.isArray(schema.type) ? schema.type.map((type) => ({ ...schema, type })) : [schema];
}

/** Every value that a schema allows, when it is a choice among a few. */
export function choicesOf(schema: JsonSchema): unknown[] | undefined {
  const choices = alternativesOf(schema).map((each) => {
    if ("const" in each) return [each.const];
    if (each.type === "null") return [null];
    return each.type === "boolean" ? [true, false] : undefined;
  });
  return choices.includes(undefined) ? undefined : choices.flat();
}

/** What to type, in words. */
export function describeSchema(schema: JsonSchema): string {
  const words = alternativesOf(schema).map((each) =>
    "const" in each ? JSON.stringify(each.const) : (WANTED[String(each.type)] ?? "text or JSON"),
  );
  return [...new Set(words)].join(", or ");
}

function readBoolean(word: string): boolean | undefined {
  if (/^(y|yes|true|on|1)$/i.test(word)) return true;
  return /^(n|no|false|off|0)$/i.test(word) ? false : undefined;
}

function readNumber(word: string): number | undefined {
  const value = NUMBER.test(word) ? Number(word) : Number.NaN;
  const losesDigits = /^[+-]?\d+$/.test(word) && !Number.isSafeInteger(value);
  return Number.isFinite(value) && !losesDigits ? value : undefined;
}

function readList(word: string, items: JsonSchema = {}): unknown[] | undefined {
  if (word.startsWith("[")) return parseJson(word) as unknown[] | undefined;
  const readings = word === "" ? [] : word.split(",").map((item) => readValue(item.trim(), items));
  const values = readings.flatMap((reading) => ("value" in reading ? [reading.value] : []));
  return values.length === readings.length ? values : undefined;
}

/** Without a schema: JSON where that loses nothing, so `7` is a number and `007` is text. */
export function guessValue(text: string): unknown {
  const value = parseJson(text);
  if (value === undefined || typeof value === "string") return text;
  return typeof value === "number" && String(value) !== text ? text : value;
}

function readAs(text: string, schema: JsonSchema): unknown {
  const word = text.trim();
  if (typeof schema.const === "string") {
    return schema.const.toLowerCase() === word.toLowerCase() ? schema.const : undefined;
  }
  if ("const" in schema) {
    const value = typeof schema.const === "boolean" ? readBoolean(word) : parseJson(word);
    return value === schema.const ? value : undefined;
  }
  switch (schema.type) {
    case "string":
      return text;
    case "boolean":
      return readBoolean(word);
    case "number":
      return readNumber(word);
    case "integer":
      return Number.isInteger(readNumber(word)) ? readNumber(word) : undefined;
    case "null":
      return word === "null" ? null : undefined;
    case "array":
      return readList(word, schema.items as JsonSchema | undefined);
    case "object":
      return isPlainObject(parseJson(word)) ? parseJson(word) : undefined;
    default:
      return guessValue(text);
  }
}

/** Reads typed text as the kind of value that its JSON Schema asks for. */
export function readValue(text: string, schema: JsonSchema): Reading {
  const readings = alternativesOf(schema).map((each) => readAs(text, each));
  const values = [...new Set(readings)].filter((value) => value !== undefined);
  if (values.length === 1) return { value: values[0] };
  // Of several readings, the one that is spelled exactly like the text wins.
  const spelled = [guessValue(text), text].flatMap((exact) =>
    values.filter((value) => JSON.stringify(value) === JSON.stringify(exact)),
  );
  if (spelled.length > 0) return { value: spelled[0] };
  return { expected: describeSchema(schema) + quotingAdvice(text) };
}

export function parseAssignments(words: readonly string[]): Assignment[] {
  const names = new Set<string>();
  return words.map((word) => {
    const [, name, colon, text = ""] = /^(.+?)(:?)=(.*)$/s.exec(word) ?? [];
    if (name === undefined) {
      throw usageError(`Write ${JSON.stringify(word)} as name=value, such as approved=yes.`);
    }
    if (names.has(name)) throw usageError(`${JSON.stringify(name)} is given twice. Keep one.`);
    names.add(name);
    return { name, text, isJson: colon === ":" };
  });
}

/** Reads each assignment by its schema, and refuses the first that is doubtful. */
export function readAssignments(
  assignments: readonly Assignment[],
  schemaOf: (name: string) => JsonSchema | undefined,
  code: "INVALID_ANSWER" | "INVALID_ARGUMENT",
): Record<string, unknown> {
  const entries = assignments.map(({ name, text, isJson }) => {
    const reading = isJson ? readJson(text) : readValue(text, schemaOf(name) ?? {});
    if ("value" in reading) return [name, reading.value];
    const given = JSON.stringify(text.slice(0, 200));
    throw new FlowError(code, `${JSON.stringify(name)} takes ${reading.expected}, not ${given}.`);
  });
  return Object.fromEntries(entries);
}
