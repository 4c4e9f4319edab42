import { requiredOf } from "../../core/json-schema.js";
import { isPlainObject } from "../../core/plain.js";
import type { JsonSchema } from "../../core/schema.js";

/** What a converter is to write for a type that JSON cannot hold. */
export const NO_JSON: JsonSchema = { "x-batonflow-unfit": true };

const MAPS = /^(properties|patternProperties|\$defs|definitions)$/;
const INNER = /^(items|prefixItems|additional(Items|Properties)|(any|one|all)Of|not|if|then|else)$/;
const BOUNDS = { exclusiveMinimum: "minimum", exclusiveMaximum: "maximum" };

const isUnfit = (json: unknown): boolean => "x-batonflow-unfit" in Object(json);

/** A field or an alternative that no JSON can fill is not offered. */
function withoutUnfit(json: JsonSchema): JsonSchema {
  const kept = { ...json };
  if (Array.isArray(json.anyOf) && !json.anyOf.every(isUnfit))
    kept.anyOf = json.anyOf.filter((branch) => !isUnfit(branch));
  if (isPlainObject(json.properties)) {
    const fields = Object.entries(json.properties).filter(
      ([name, field]) => !isUnfit(field) || requiredOf(json).includes(name),
    );
    kept.properties = Object.fromEntries(fields);
  }
  return kept;
}

/** OpenAPI 3.0 and drafts 3 and 4, which many tools are generated from, spell these otherwise. */
function respelt({ nullable, ...json }: JsonSchema): JsonSchema {
  for (const [exclusive, bound] of Object.entries(BOUNDS)) {
    if (typeof json[exclusive] !== "boolean") continue;
    if (json[exclusive]) [json[exclusive], json[bound]] = [json[bound], undefined];
    else json[exclusive] = undefined;
  }
  const marked = Object.entries(Object(json.properties)).flatMap(([name, field]) =>
    Object(field).required === true ? name : [],
  );
  if (marked.length > 0) json.required = [...new Set([...requiredOf(json), ...marked])];
  else if (typeof json.required === "boolean") json.required = undefined;
  if (nullable === true && typeof json.type === "string") {
    json.type = [json.type, "null"];
    if (Array.isArray(json.enum)) json.enum = [...new Set([...json.enum, null])];
  }
  return json;
}

function visit(node: unknown): unknown {
  if (Array.isArray(node)) return node.map(visit);
  if (!isPlainObject(node)) return node;
  const entries = Object.entries(respelt(withoutUnfit(node))).flatMap(([key, value]) => {
    if (value === undefined || key in NO_JSON) return [];
    if (!MAPS.test(key) || !isPlainObject(value))
      return [[key, INNER.test(key) ? visit(value) : value]];
    const named = Object.entries(value).map(([name, each]) => [name, visit(each)]);
    return [[key, Object.fromEntries(named)]];
  });
  return Object.fromEntries(entries);
}

/** A copy of `json` in today's spelling, which is the one that is sent and read by. */
export function normalize(json: JsonSchema): JsonSchema {
  return visit(json) as JsonSchema;
}
