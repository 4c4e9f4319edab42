import type { Json, JsonObject } from "../api/types";
import type { Field } from "./field";

/** The name of a field's input: its place in the form, since its own name may be any text. */
export function inputName(parent: string, index: number): string {
  return `${parent}.${index}`;
}

/** What the form holds for these fields. Throws an error for the person who is filling it in. */
export function readFields(fields: Field[], data: FormData, parent = ""): JsonObject {
  return Object.fromEntries(
    fields.flatMap((field, index) => {
      const value = readField(field, data, inputName(parent, index));
      return value === undefined ? [] : [[field.name, value]];
    }),
  );
}

function isBlank(field: Field, data: FormData, name: string): boolean {
  if (field.kind !== "group") return !data.get(name);
  return field.fields.every((each, index) => isBlank(each, data, inputName(name, index)));
}

function readField(field: Field, data: FormData, name: string): Json | undefined {
  const text = String(data.get(name) ?? "").replaceAll("\r\n", "\n");
  if (isBlank(field, data, name)) {
    if (field.nullable && (field.required || field.initial === null)) return null;
    if (!field.required && field.initial === undefined) return undefined;
    // Empty text and an empty list are answers. A missing number or choice is not.
    if (!["text", "lines", "choices", "group"].includes(field.kind)) {
      if (field.required) throw new Error(`“${field.title}” needs a value.`);
      return undefined;
    }
  }
  switch (field.kind) {
    case "group":
      return readFields(field.fields, data, name);
    case "choice":
      return field.options[Number(text)];
    case "choices":
      return field.options.filter((_, index) => data.getAll(name).includes(String(index)));
    case "number":
      return Number(text);
    case "date-time":
      return new Date(text).toISOString();
    case "lines":
      return text.split("\n").filter(Boolean);
    case "json":
      return readJson(field, text);
    default:
      return text;
  }
}

function readJson({ title, schema }: Field, text: string): Json {
  try {
    return JSON.parse(text);
  } catch (error) {
    if (takesText(schema) && !/^\s*[[{]/.test(text)) return text;
    throw new Error(`“${title}” is not valid JSON: ${(error as Error).message}`);
  }
}

/** Whether plain words, without JSON's quotes, may be what the schema wants. */
export function takesText(schema: JsonObject): boolean {
  return schema.type !== "object" && schema.type !== "array";
}
