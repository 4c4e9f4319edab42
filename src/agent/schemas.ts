import { messageOf } from "../core/errors.js";
import { isPlainObject } from "../core/plain.js";
import { type Checked, type JsonSchema, type Schema, validate } from "../core/schema.js";

/** A Standard Schema made by hand, since the core loads no schema library. */
export function defineSchema<T>(
  json: JsonSchema,
  check: (value: unknown) => Checked<T> | Promise<Checked<T>>,
): Schema<unknown, T> {
  const standard = {
    version: 1 as const,
    vendor: "batonflow",
    async validate(value: unknown) {
      const checked = await check(value);
      return checked.problem === undefined ? checked : { issues: [{ message: checked.problem }] };
    },
    jsonSchema: { input: () => json, output: () => json },
  };
  return { "~standard": standard };
}

/**
 * Checks what a model sent. A schema that throws, as a transform may, has refused the value: the
 * reply is recorded, so failing on it would fail every retry too.
 */
export function validateSent(schema: Schema, value: unknown): Promise<Checked<unknown>> {
  return validate(schema, value).catch((error) => ({ problem: messageOf(error) }));
}

/** Providers take only an object at the top of a schema, so anything else has to become a field. */
export function needsField(json: JsonSchema): boolean {
  return json.type !== "object" && Object.keys(json).length > 0;
}

export function asField(name: string, schema: JsonSchema): JsonSchema {
  // A recursive schema calls itself "#", which is about to mean the object around it.
  const moved = (key: string, value: unknown): unknown =>
    key === "$ref" && value === "#" ? `#/properties/${name}` : value;
  const { $defs, ...json }: JsonSchema = JSON.parse(JSON.stringify(schema, moved));
  const outer = { type: "object", properties: { [name]: json }, required: [name] };
  return $defs ? { ...outer, $defs } : outer;
}

const SCHEMA_MAPS = ["properties", "$defs"];
const SCHEMA_LISTS = ["anyOf", "oneOf", "prefixItems"];
const NOT_STRICT = ["oneOf", "allOf", "not", "prefixItems", "propertyNames", "default"];

/**
 * A copy whose objects allow no further fields, as providers require of a reply's schema.
 * `strict` is whether OpenAI's strict mode, which refuses optional fields, would take it.
 */
export function closeObjects(json: JsonSchema): { schema: JsonSchema; strict: boolean } {
  const schema: JsonSchema = structuredClone(json);
  const nodes: unknown[] = [schema];
  let strict = true;
  for (const node of nodes) {
    if (!isPlainObject(node)) continue;
    if (isPlainObject(node.properties)) node.additionalProperties ??= false;
    const required = (node.required ?? []) as string[];
    const isOpen = node.type === "object" && node.additionalProperties !== false;
    const isAny = !node.type && !node.anyOf && !node.$ref;
    const hasOptional = Object.keys(node.properties ?? {}).some((key) => !required.includes(key));
    if (isOpen || isAny || hasOptional || NOT_STRICT.some((key) => key in node)) strict = false;
    for (const key of [...SCHEMA_MAPS, ...SCHEMA_LISTS])
      nodes.push(...Object.values(node[key] ?? {}));
    nodes.push(node.items, node.additionalProperties);
  }
  return { schema, strict };
}
