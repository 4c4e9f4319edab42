import { fieldsOf, schemaAt } from "../../core/json-schema.js";
import { isPlainObject } from "../../core/plain.js";
import type { JsonSchema, Schema } from "../../core/schema.js";
import { normalize } from "./normalize.js";
import { branchesOf } from "./read.js";
import { defineSchema, itemsOf } from "./schemas.js";

const TYPES = /^(object|array|string|number|integer|boolean|null)$/;

function holdsSchema(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return typeof value === "function";
  return "~standard" in value || Object.values(value).some(holdsSchema);
}

/** Tells JSON Schema from a record of fields, such as `{ city: z.string() }`, which is a mistake. */
export function isJsonSchema(value: unknown): value is JsonSchema {
  if (!isPlainObject(value) || holdsSchema(value)) return false;
  if ("type" in value) return [value.type].flat().every((type) => TYPES.test(String(type)));
  return ["properties", "anyOf", "oneOf", "allOf", "$ref", "enum"].some((key) => key in value);
}

/** `value` with the defaults that its schema states, as a schema library would give it. */
function withDefaults(value: unknown, json: JsonSchema, root: JsonSchema): unknown {
  if (typeof value !== "object" || value === null) return value;
  const [form, other] = branchesOf(json, root).filter(({ type }) => type !== "null");
  if (!form || other) return value;
  if (Array.isArray(value)) {
    const { places, rest } = itemsOf(form);
    return value.map((item, index) => withDefaults(item, places[index] ?? schemaAt(rest), root));
  }
  const filled = new Map<string, unknown>(Object.entries(value));
  for (const [name, field] of Object.entries(fieldsOf(form))) {
    if (filled.has(name)) filled.set(name, withDefaults(filled.get(name), field, root));
    else if (field.default != null) filled.set(name, structuredClone(field.default));
  }
  return Object.fromEntries(filled);
}

/** A schema that checks values against plain JSON Schema. */
export function fromJsonSchema({ $schema, ...json }: JsonSchema): Schema {
  const draft = String($schema).includes("draft-07") ? "7" : "2020-12";
  const rules = normalize(json);
  return defineSchema(json, async (value) => {
    if (value === undefined) return { problem: "a value is required" };
    const { Validator } = await import("@cfworker/json-schema");
    try {
      const { errors } = new Validator(structuredClone(rules), draft).validate(value);
      const first = errors.find(({ keyword }) => keyword !== "properties" && keyword !== "items");
      const where = first?.instanceLocation.slice(2);
      if (first) return { problem: `${where && `${where}: `}${first.error.replace(/\.$/, "")}` };
    } catch {
      // A schema that this validator cannot read is left to the tool.
    }
    return { value: withDefaults(value, rules, rules) };
  });
}
