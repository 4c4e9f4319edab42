/** `source` says where the rule is stated. `breaks` gets the request's body and headers. */
export const rule = (says: string, source: string, breaks) => ({ says, source, breaks });

/** Where a rule is believed to be stated. The source has not been read against the rule. */
export const unconfirmed = (source: string) => `unconfirmed: ${source}`;

/** A JSON Schema and every schema inside it. */
export function nodesOf(schema) {
  if (schema === undefined) return [];
  if (typeof schema !== "object") return [schema];
  const { properties = {}, $defs = {}, items, prefixItems, additionalProperties: more } = schema;
  const inner = [
    ...Object.values({ ...properties }),
    ...Object.values($defs),
    ...[items, prefixItems, schema.anyOf, schema.oneOf, schema.allOf].flat(),
    typeof more === "object" ? more : undefined,
  ];
  return [schema, ...inner.flatMap(nodesOf)];
}

export const hasType = (node, type) => [node.type].flat().includes(type);
export const isTypeless = (node) => !node.type && !node.anyOf && !node.$ref;
export const hasRepeats = (list) => new Set(list).size < list.length;
export const differ = (a, b) => JSON.stringify(a) !== JSON.stringify(b);

export const pointsNowhere = (schema) =>
  nodesOf(schema).some(({ $ref }) => $ref && !schema.$defs?.[$ref.replace("#/$defs/", "")]);

export const WELL_FORMED = rule(
  "text holds half of a surrogate pair",
  "RFC 8259, section 8.2",
  (body) => /(?<!\\)(\\\\)*\\ud[89a-f]/.test(JSON.stringify(body)),
);
