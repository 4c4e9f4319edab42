import type { Json, JsonObject, ParameterJson } from "../api/types";
import { titleOf } from "../ui/format";
import { isObject } from "../ui/value";

export type Control =
  | { kind: "text" | "number" | "date" | "date-time" | "lines" | "json" }
  | { kind: "choice" | "choices"; options: Json[] }
  | { kind: "group"; fields: Field[] };

/** One input of a form, worked out from a JSON Schema. */
export type Field = Control & {
  name: string;
  title: string;
  description: string | undefined;
  required: boolean;
  nullable: boolean;
  schema: JsonObject;
  initial: Json | undefined;
};

type Wanted = Pick<ParameterJson, "name" | "required" | "schema"> & { description?: string | null };

/** A schema that no simpler control expresses in full gets a JSON box, so any answer can be given. */
export function fieldOf(wanted: Wanted, value?: Json): Field {
  const { name, required } = wanted;
  const { schema, nullable } = withoutNull(wanted.schema);
  const initial = value === undefined ? schema.default : value;
  const description = wanted.description ?? schema.description;
  return {
    ...controlOf(schema, initial),
    name,
    title: typeof schema.title === "string" ? schema.title : titleOf(name),
    description: typeof description === "string" ? description : undefined,
    required,
    nullable,
    schema,
    initial,
  };
}

function withoutNull(schema: JsonObject): { schema: JsonObject; nullable: boolean } {
  const { anyOf, ...rest } = schema;
  const variants = Array.isArray(schema.type) ? schema.type.map((type) => ({ type })) : anyOf;
  if (Array.isArray(variants) && variants.length === 2) {
    const [other, ...more] = variants.filter((each) => !isObject(each) || each.type !== "null");
    if (isObject(other) && more.length === 0) {
      return { schema: { ...rest, ...other }, nullable: true };
    }
  }
  return { schema, nullable: false };
}

function optionsOf(schema: JsonObject): Json[] | undefined {
  if (Array.isArray(schema.enum)) return schema.enum;
  if (schema.const !== undefined) return [schema.const];
  if (schema.type === "boolean") return [true, false];
  const variants = schema.anyOf ?? schema.oneOf;
  if (!Array.isArray(variants)) return undefined;
  const lists = variants.map((variant) => (isObject(variant) ? optionsOf(variant) : undefined));
  return lists.every((list) => list !== undefined) ? lists.flat() : undefined;
}

function controlOf(schema: JsonObject, initial: Json | undefined): Control {
  const { type, format, items, properties } = schema;
  const options = optionsOf(schema);
  if (options) return { kind: "choice", options };
  if (type === "number" || type === "integer") return { kind: "number" };
  if (type === "string") {
    // A picker would round a given time and move it to this computer's zone.
    const isPicked = format === "date" || (format === "date-time" && initial === undefined);
    return { kind: isPicked ? format : "text" };
  }
  if (type === "array" && isObject(items) && !schema.prefixItems) {
    const choices = optionsOf(items);
    if (choices) return { kind: "choices", options: choices };
    const given = Array.isArray(initial) ? initial : [];
    if (items.type === "string" && given.every((item) => /^.+$/.test(String(item)))) {
      return { kind: "lines" };
    }
  }
  if (type !== "object" || !isObject(properties)) return { kind: "json" };

  const given = new Map(Object.entries(isObject(initial) ? initial : {}));
  if ([...given.keys()].some((key) => !Object.hasOwn(properties, key))) return { kind: "json" };
  const fields = Object.entries(properties).map(([name, property]) => {
    const required = Array.isArray(schema.required) && schema.required.includes(name);
    return fieldOf({ name, required, schema: isObject(property) ? property : {} }, given.get(name));
  });
  return fields.length > 0 ? { kind: "group", fields } : { kind: "json" };
}
