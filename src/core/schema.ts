import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { FlowError } from "./errors.js";
import { describeType, isPlainObject } from "./plain.js";

/** Any Standard Schema, such as one from zod, Valibot or ArkType. */
export type Schema<Input = unknown, Output = Input> = StandardSchemaV1<Input, Output>;
export type InputOf<S extends Schema> = StandardSchemaV1.InferInput<S>;
export type OutputOf<S extends Schema> = StandardSchemaV1.InferOutput<S>;

/** Named values to ask for, each with its schema. */
export type Fields = Record<string, Schema>;
export type ValuesOf<F extends Fields> = { [K in keyof F]: OutputOf<F[K]> };

export type JsonSchema = Record<string, unknown>;

export type Checked<T> = { value: T; problem?: undefined } | { problem: string };

export async function validate<S extends Schema>(
  schema: S,
  value: unknown,
): Promise<Checked<OutputOf<S>>> {
  const result = await schema["~standard"].validate(value);
  if (!result.issues) return { value: result.value };
  const problems = result.issues.slice(0, 10).map(({ path, message }) => {
    const where = path?.map((part) => String(typeof part === "object" ? part.key : part));
    return where?.length ? `${where.join(".")}: ${message}` : message;
  });
  return { problem: problems.join("; ") };
}

const converted = new WeakMap<Schema, JsonSchema>();

/** The JSON Schema of what `schema` accepts; `{}` where its library cannot express that. */
export function toJsonSchema(schema: Schema): JsonSchema {
  let json = converted.get(schema);
  if (!json) {
    json = convert(schema);
    converted.set(schema, json);
  }
  return json;
}

function convert(schema: Schema): JsonSchema {
  const { jsonSchema } = schema["~standard"] as Partial<StandardJSONSchemaV1.Props>;
  try {
    const { $schema: _, ...json } =
      jsonSchema?.input({ target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } }) ??
      {};
    return JSON.parse(JSON.stringify(json));
  } catch {
    return {};
  }
}

export function checkSchema(what: string, schema: Schema): void {
  if (typeof schema?.["~standard"]?.validate === "function") return;
  throw new FlowError(
    "INVALID_FLOW",
    `${what} must be a Standard Schema, such as z.string(), not ${describeType(schema)}.`,
  );
}

export function checkFields(what: string, fields: Fields): void {
  if (!isPlainObject(fields) || "~standard" in fields) {
    throw new FlowError(
      "INVALID_FLOW",
      `${what} must be a record of schemas, such as { approved: z.boolean() }.`,
    );
  }
  for (const [name, schema] of Object.entries(fields)) checkSchema(`Field "${name}"`, schema);
}
