import { z } from "zod";
import type { JsonSchema } from "../../src/core/schema.js";
import { EDGE, FILE, GRAPH, KINDS, SERVER } from "../../src/flowfile/syntax.js";
import { TYPE_NAMES } from "../../src/flowfile/types.js";

function convert(schema: z.ZodType): JsonSchema {
  const { $schema: _, ...json } = z.toJSONSchema(schema, { io: "input" });
  return json;
}

/** The content of flow.schema.json, which gives editors completion and a first check. */
export function flowFileSchema(): JsonSchema {
  const kinds = Object.entries(KINDS).map(([kind, schema]) => [kind, convert(schema)] as const);
  const step = {
    anyOf: [
      { type: "array", items: { $ref: "#/$defs/step" } },
      ...kinds.map(([kind]) => ({ $ref: `#/$defs/${kind}Step` })),
    ],
  };
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Batonflow flow file",
    ...convert(FILE),
    patternProperties: { "^x-": { description: "Ignored: a place for YAML anchors." } },
    $defs: {
      step,
      ...Object.fromEntries(kinds.map(([kind, json]) => [`${kind}Step`, json])),
      graph: convert(GRAPH),
      edge: convert(EDGE),
      server: convert(SERVER),
      expression: { description: "A CEL expression, or a map or a list of them." },
      fields: { type: "object", additionalProperties: { $ref: "#/$defs/type" } },
      type: {
        description: "A type's name, [type], a list of choices, a map of fields, or JSON Schema.",
        anyOf: [{ enum: TYPE_NAMES }, { type: "array" }, { type: "object" }],
      },
    },
  };
}
