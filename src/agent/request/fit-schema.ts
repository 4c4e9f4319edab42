import { combine, fieldsOf, requiredOf, schemaAt } from "../../core/json-schema.js";
import { isPlainObject } from "../../core/plain.js";
import type { JsonSchema } from "../../core/schema.js";
import { branchesOf } from "../json/read.js";
import { itemsOf, listAt, resolve } from "../json/schemas.js";
import type { Feature, SchemaRules } from "./schema-rules.js";

export interface FittedSchema {
  readonly schema: JsonSchema;
  /** Whether OpenAI's strict mode would take it. */
  readonly strict: boolean;
  readonly features: ReadonlySet<Feature>;
}

/** Keywords that no provider takes everywhere, and that would mean little to a model in words. */
const LEFT_OUT =
  /^(\$schema|\$id|id|\$comment|\$anchor|\$defs|definitions|not|if|then|else|dependen\w+|unevaluated\w+|patternProperties|propertyNames|discriminator|contains|nullable)$/;
const IN_WORDS = /^(contentEncoding|contentMediaType)$/;
const STRICT_KEYWORDS =
  /^(type|title|description|properties|required|additionalProperties|items|anyOf|enum|const|\$ref|format|pattern|multipleOf|exclusiveM\w+|m(in|ax)(imum|Items|Length))$/;
const STRICT_LIMITS = { depth: 10, properties: 5000, enumValues: 1000 };
/** Past this many copies a definition is referred to, so that a schema cannot grow without bound. */
const MOST_INLINED = 200;

/** A run of plain characters and simple classes, with counts, between `^` and `$`. */
const PORTABLE_PATTERN =
  /^\^((?:[\w @:/,#-]|\\\.|\[[\w .@:/+-]+\])(?:[?*+]|\{\d\d?(?:,\d?\d?)?\})?)+\$$/;

/** Each server has its own engine for patterns, so only those that all of them read are sent. */
function portablePattern(pattern: string): string | undefined {
  const spelt = pattern.replace(/\[[^\]]*\]|\\d/g, (found) =>
    found === "\\d" ? "[0-9]" : found.replaceAll("\\d", "0-9"),
  );
  return PORTABLE_PATTERN.test(spelt) ? spelt : undefined;
}

function noted(json: JsonSchema, notes: readonly string[]): JsonSchema {
  if (notes.length === 0) return json;
  return {
    ...json,
    description: [json.description, `(${notes.join("; ")})`].filter(Boolean).join(" "),
  };
}

function oneOf(schemas: readonly JsonSchema[]): JsonSchema {
  const distinct = [...new Map(schemas.map((each) => [JSON.stringify(each), each])).values()];
  return distinct.length === 1 ? (distinct[0] as JsonSchema) : { anyOf: distinct };
}

function mapFields(json: JsonSchema, change: (field: JsonSchema) => JsonSchema): JsonSchema {
  return Object.fromEntries(
    Object.entries(fieldsOf(json)).map(([name, field]) => [name, change(field)]),
  );
}

/** Providers refuse a union at the top, so its branches become one object with all their fields. */
function asOneObject(root: JsonSchema): JsonSchema {
  if (!root.anyOf && !root.oneOf && !root.allOf) return root;
  const branches = branchesOf(root, root);
  const fields = branches.map(fieldsOf);
  const names = [...new Set(fields.flatMap(Object.keys))];
  const properties = names.map((name) => [
    name,
    oneOf(fields.map((each) => each[name]).filter((field) => field !== undefined)),
  ]);
  const needs = branches.map(requiredOf);
  const required = names.filter((name) => needs.every((each) => each.includes(name)));
  const choices = new Set(needs.map((each) => each.join(" and ")));
  const notes = choices.size > 1 && !choices.has("") ? [`give ${[...choices].join(", or ")}`] : [];
  const { description } = root;
  return noted(
    { type: "object", description, properties: Object.fromEntries(properties), required },
    notes,
  );
}

class Fitter {
  readonly features = new Set<Feature>();
  readonly definitions: Record<string, JsonSchema> = {};
  isStrict = true;
  private readonly names = new Map<string, string>();
  private readonly open = ["#"];
  private readonly counts = { inlined: 0, properties: 0, enumValues: 0 };

  constructor(
    private readonly root: JsonSchema,
    private readonly rules: SchemaRules,
    private readonly isReply: boolean,
  ) {}

  fit(json: JsonSchema, depth: number): JsonSchema {
    const fitted = this.reshape(json, depth);
    const isKnown = Object.keys(fitted).every((keyword) => STRICT_KEYWORDS.test(keyword));
    if (!isKnown || depth > STRICT_LIMITS.depth) this.isStrict = false;
    return fitted;
  }

  private reshape(json: JsonSchema, depth: number): JsonSchema {
    const { $ref, allOf, anyOf, oneOf: exclusive, ...own } = json;
    if (typeof $ref === "string") return this.reference($ref, json, depth);
    if (allOf) {
      const { allOf: _, ...rest } = json;
      const parts = listAt(allOf);
      const isCyclic = ({ $ref }: JsonSchema): boolean => this.open.includes($ref as string);
      if (parts.length === 1 || parts.some(isCyclic))
        return this.fit(combine([rest, ...parts]), depth);
      return this.reshape(oneOf(branchesOf(json, this.root)), depth);
    }
    if (anyOf || exclusive) return this.union(listAt(anyOf ?? exclusive), own, depth);
    const values = "const" in own ? [own.const] : own.enum;
    if (Array.isArray(values)) return this.choice(own, values, depth);
    if (Array.isArray(own.type) && own.type.filter((type) => type !== "null").length > 1) {
      const { type: _, description, ...limits } = own;
      return this.union(
        own.type.map((type) => ({ type, ...limits })),
        { description },
        depth,
      );
    }
    const types = [own.type ?? (own.properties ? "object" : own.items && "array")].flat();
    if (types.includes("object"))
      return this.object({ type: "object", ...this.limits(own) }, own, depth);
    if (types.includes("array")) return this.list({ type: "array", ...this.limits(own) }, depth);
    if (own.type !== undefined) return this.limits(own);
    this.features.add("any");
    this.isStrict = false;
    const { anyValue } = this.rules;
    return anyValue ? this.union(listAt(anyValue.anyOf), own, depth, false) : this.limits(own);
  }

  /** Ollama shows a model nothing behind a reference, and OpenAI takes no keyword beside one. */
  private reference(target: string, { $ref: _, ...beside }: JsonSchema, depth: number): JsonSchema {
    const isCyclic = this.open.includes(target);
    if (isCyclic) this.features.add("recursion");
    const within = (json: JsonSchema): JsonSchema => {
      this.open.push(target);
      const fitted = this.fit(json, depth);
      this.open.pop();
      return fitted;
    };
    const json = resolve(this.root, target);
    if (!isCyclic && this.counts.inlined++ < MOST_INLINED) return within(combine([beside, json]));
    if (!this.names.has(target)) {
      const name = `part${this.names.size + 1}`;
      this.names.set(target, name);
      this.definitions[name] = within(json);
    }
    return { $ref: `#/$defs/${this.names.get(target)}` };
  }

  private union(branches: JsonSchema[], own: JsonSchema, depth: number, fits = true): JsonSchema {
    const { description, title: _, default: fallback, ...shared } = own;
    const anyOf = branches.map((branch) =>
      fits ? this.fit(combine([branch, shared]), depth) : branch,
    );
    const outer = this.limits({ description, default: fallback });
    if (!this.rules.bareUnions) return { anyOf, ...outer };
    const described = (branch: JsonSchema): JsonSchema =>
      branch.anyOf || branch.$ref || branch.type === "null" ? branch : { ...outer, ...branch };
    return {
      anyOf: anyOf
        .flatMap((branch) => (branch.anyOf ? listAt(branch.anyOf) : [branch]))
        .map(described),
    };
  }

  /** A list of values needs their type, and Gemini takes only one type in a list. */
  private choice(own: JsonSchema, values: unknown[], depth: number): JsonSchema {
    const typeOf = (value: unknown): string =>
      value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
    const types = [...new Set(values.map(typeOf))];
    const { enum: _, const: __, type: given, ...rest } = own;
    if (types.length > 1) {
      const branches = types.map((type) => ({
        enum: values.filter((value) => typeOf(value) === type),
      }));
      return this.union(branches, rest, depth);
    }
    const [type = "string"] = types;
    if (type === "null") return { ...this.limits(rest), type };
    if (type === "object" || type === "array" || values.length === 0) {
      return this.reshape(noted({ ...rest, type }, [`one of ${JSON.stringify(values)}`]), depth);
    }
    this.count("enumValues", values.length);
    return { ...this.limits(own), type: given === "integer" ? given : type };
  }

  private object(json: JsonSchema, given: JsonSchema, depth: number): JsonSchema {
    const names = Object.keys(fieldsOf(json));
    const { additionalProperties: more, ...fitted } = json;
    const isRecord =
      names.length === 0 && more !== false && (!json.properties || more !== undefined);
    if (isRecord || isPlainObject(more)) this.features.add("record");
    if (names.length === 0 && this.rules.recordsAsText && !this.isReply) {
      const form = JSON.stringify({ ...given, description: undefined });
      const notes = [`a JSON object that fits ${form}`];
      if (depth === 0) return noted({ type: "object", properties: {} }, isRecord ? notes : []);
      return noted({ type: "string", description: json.description }, [
        `${notes[0]}, written as text`,
      ]);
    }
    if (names.length === 0 && this.rules.recordsAsText) this.features.add("record");
    this.count("properties", names.length);
    if (json.properties) fitted.properties = mapFields(json, (field) => this.fit(field, depth + 1));
    const required = requiredOf(json).filter((name) => names.includes(name));
    if (json.required) fitted.required = required;
    const isTyped = isPlainObject(more) && Object.keys(more).length > 0;
    if (more !== undefined)
      fitted.additionalProperties = isTyped ? this.fit(more, depth + 1) : more !== false;
    else if (this.isReply && json.properties) fitted.additionalProperties = false;
    if (fitted.additionalProperties !== false || required.length < names.length)
      this.isStrict = false;
    return fitted;
  }

  private list(json: JsonSchema, depth: number): JsonSchema {
    const { places, rest } = itemsOf(json);
    const { prefixItems: _, additionalItems: __, items: ___, ...own } = json;
    const fitItem = (item: unknown): JsonSchema => this.fit(schemaAt(item), depth + 1);
    if (places.length === 0) return { ...own, items: fitItem(rest) };
    const fitted = places.map(fitItem);
    const isOpen = isPlainObject(rest);
    const isFixed = !isOpen && Number(own.minItems ?? places.length) >= places.length;
    const sizes = isOpen
      ? {}
      : { minItems: own.minItems ?? places.length, maxItems: places.length };
    if (isFixed && this.isReply && this.rules.takesTuples)
      return { ...own, ...sizes, prefixItems: fitted };
    const order = fitted.map(({ description, type = "any" }) =>
      description ? `${type}: ${description}` : type,
    );
    const items = this.union([...fitted, ...(isOpen ? [fitItem(rest)] : [])], {}, depth, false);
    const loose = { ...this.limits({ ...own, ...sizes }), items: oneOf(listAt(items.anyOf)) };
    return noted(loose, [`in this order: ${order.join(", ")}`]);
  }

  /** Leaves out the keywords that the provider does not take, and says them in the description. */
  private limits(json: JsonSchema): JsonSchema {
    const { formats, unknownKeywords, unenforced, longest = Infinity, patterns } = this.rules;
    const kept: JsonSchema = {};
    const notes: string[] = [];
    const isNamed = typeof json.format === "string";
    for (const [keyword, value] of Object.entries(json)) {
      // zod states the range of a safe integer on every whole number.
      const isNoise =
        /^m(in|ax)imum$/.test(keyword) && Math.abs(Number(value)) === Number.MAX_SAFE_INTEGER;
      if (value === undefined || isNoise || LEFT_OUT.test(keyword)) continue;
      const sent = keyword === "pattern" ? portablePattern(String(value)) : value;
      const isRefused =
        sent === undefined ||
        IN_WORDS.test(keyword) ||
        unknownKeywords?.test(keyword) ||
        (this.isReply && unenforced?.test(keyword)) ||
        (keyword === "format" && !formats.test(String(value))) ||
        (/^m(in|ax)(Length|Items)$/.test(keyword) && Number(value) > longest);
      if (!isRefused) kept[keyword] = sent;
      // The pattern of a well-known format is long, and says no more than its name.
      else if (keyword !== "pattern" || !isNamed || String(value).length < 60) {
        notes.push(`${keyword}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
      }
    }
    const pattern = this.isReply && isNamed ? patterns?.[json.format as string] : undefined;
    if (pattern) kept.pattern ??= pattern;
    return noted(kept, notes);
  }

  private count(what: "properties" | "enumValues", more: number): void {
    this.counts[what] += more;
    if (this.counts[what] > STRICT_LIMITS[what]) this.isStrict = false;
  }
}

/**
 * A form of `json` that a provider with these rules takes. For a reply, objects allow no further
 * fields, since providers that enforce a schema require that.
 */
export function fitSchema(
  json: JsonSchema,
  rules: SchemaRules,
  use: "reply" | "tool",
): FittedSchema {
  const fitter = new Fitter(json, rules, use === "reply");
  const schema = fitter.fit(asOneObject(json), 0);
  const { definitions, isStrict: strict, features } = fitter;
  if (Object.keys(definitions).length > 0) schema.$defs = definitions;
  return { schema, strict, features };
}
