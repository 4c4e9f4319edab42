import { isPlainObject } from "./plain.js";
import type { JsonSchema } from "./schema.js";

export function schemaAt(node: unknown): JsonSchema {
  return isPlainObject(node) ? node : {};
}

export function fieldsOf(json: JsonSchema): Record<string, JsonSchema> {
  const entries = Object.entries(schemaAt(json.properties));
  return Object.fromEntries(entries.map(([name, field]) => [name, schemaAt(field)]));
}

export function requiredOf({ required }: JsonSchema): string[] {
  return Array.isArray(required) ? required : [];
}

/** One schema that asks for all that `schemas` do. Of two values for a keyword, the first stands. */
export function combine(schemas: readonly JsonSchema[]): JsonSchema {
  const all: JsonSchema = Object.assign({}, ...schemas, ...schemas.toReversed());
  if (!all.properties) return all;
  const fields = schemas.map(fieldsOf);
  const names = [...new Set(fields.flatMap(Object.keys))];
  const properties = names.map((name) => [
    name,
    combine(fields.flatMap((each) => (Object.hasOwn(each, name) ? [schemaAt(each[name])] : []))),
  ]);
  if (all.$defs) all.$defs = Object.assign({}, ...schemas.map(({ $defs }) => $defs));
  all.properties = Object.fromEntries(properties);
  if (all.required) all.required = [...new Set(schemas.flatMap(requiredOf))];
  return all;
}
