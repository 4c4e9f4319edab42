import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import { FlowError, messageOf } from "../../core/errors.js";
import type { JsonSchema, Schema } from "../../core/schema.js";

/** The keyword for a type that JSON lacks. It guides the reading of a reply, and is never sent. */
export const NATIVE_TYPE = "x-batonflow-type";

/** Gives a schema's JSON Schema. It is asked late, since a converter may have to be loaded. */
export type Description = () => Promise<JsonSchema>;

const STAND_INS: Record<string, JsonSchema> = {
  date: { type: "string", format: "date-time", [NATIVE_TYPE]: "date" },
  bigint: { type: "integer", [NATIVE_TYPE]: "bigint" },
};
const NEVER_JSON = /^(map|set|symbol|function|file|blob|nan)$/;
const TARGET = "draft-2020-12";

/** The JSON form of a library's type, where that library has none for it. */
function standIn(type: string): JsonSchema | undefined {
  if (NEVER_JSON.test(type)) throw new Error(`JSON cannot hold a ${type}`);
  return Object.hasOwn(STAND_INS, type) ? { ...STAND_INS[type] } : undefined;
}

// biome-ignore-start lint/suspicious/noExplicitAny: each library has its own type of schema
interface Library {
  /** For the library's own converter, when a schema carries that. */
  readonly options: Record<string, unknown>;
  /** For a schema that carries none. */
  readonly convert?: (schema: any, options: object) => Promise<object>;
}

async function convertZod(schema: any, options: object): Promise<object> {
  if ("_zod" in schema) {
    const { toJSONSchema } = await import("zod/v4/core");
    return toJSONSchema(schema, { ...options, io: "input", target: TARGET });
  }
  const { zodToJsonSchema } = await import("zod-to-json-schema");
  return zodToJsonSchema(schema, {
    pipeStrategy: "input",
    postProcess(json, { typeName, description }: any) {
      const own = standIn(String(typeName).slice("Zod".length).toLowerCase());
      return own ? { ...own, description } : json;
    },
  });
}

/** By the `vendor` of a Standard Schema. */
const LIBRARIES: Record<string, Library> = {
  zod: {
    options: {
      unrepresentable: "any",
      override: ({ zodSchema, jsonSchema }: any) =>
        Object.assign(
          jsonSchema,
          standIn(zodSchema._zod.bag.Class === Date ? "date" : zodSchema._zod.def.type),
        ),
    },
    convert: convertZod,
  },
  valibot: {
    options: {
      typeMode: "input",
      errorMode: "ignore",
      overrideSchema: ({ valibotSchema }: any) =>
        standIn(valibotSchema.class === Date ? "date" : valibotSchema.type),
    },
    convert: async (schema, options) =>
      (await import("@valibot/to-json-schema")).toJsonSchema(schema, {
        ...options,
        target: TARGET,
      }),
  },
  arktype: {
    options: { fallback: { date: () => standIn("date"), predicate: ({ base }: any) => base } },
  },
};
// biome-ignore-end lint/suspicious/noExplicitAny: as above

function tidy(json: object): JsonSchema {
  const { $schema: _, ...rest } = JSON.parse(JSON.stringify(json, withoutBigInts));
  return rest;
}

/** A default or a limit may be a BigInt, which JSON has no form for. */
function withoutBigInts(_: string, value: unknown): unknown {
  return typeof value === "bigint" ? undefined : value;
}

const described = new WeakMap<Schema, Description>();

function describeAnew(what: string, schema: Schema): Description {
  const refuse = (cause: unknown): never => {
    const message =
      `${what} cannot be described to a model: ${messageOf(cause).replace(/\.$/, "")}. ` +
      "Use types that JSON can hold, from zod, Valibot or a library with Standard JSON Schema.";
    throw new FlowError("INVALID_FLOW", message, { cause });
  };
  const { vendor, jsonSchema } = schema["~standard"] as Partial<StandardJSONSchemaV1.Props>;
  const { options, convert } = LIBRARIES[vendor ?? ""] ?? { options: {} };
  if (jsonSchema) {
    try {
      const json = tidy(jsonSchema.input({ target: TARGET, libraryOptions: options }));
      return async () => json;
    } catch (cause) {
      return refuse(cause);
    }
  }
  if (!convert) return refuse(`its library, "${vendor}", gives no JSON Schema`);
  let json: Promise<JsonSchema> | undefined;
  return () => {
    json ??= convert(schema, options).then(tidy, refuse);
    return json;
  };
}

/**
 * How a model is told of `schema`. One that cannot be converted is refused here, or, when its
 * converter has to be loaded, by the description. `toJsonSchema` is not used: it gives `{}` for what
 * it cannot convert, and stored questions depend on its exact output.
 */
export function describeSchema(what: string, schema: Schema): Description {
  const description = described.get(schema) ?? describeAnew(what, schema);
  described.set(schema, description);
  return description;
}

/** `json` as others may see it, without the keyword that only this package knows. */
export function publicForm(json: JsonSchema): JsonSchema {
  return JSON.parse(
    JSON.stringify(json, (key, value) => (key === NATIVE_TYPE ? undefined : value)),
  );
}
