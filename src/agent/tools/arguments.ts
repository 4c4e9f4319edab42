import { combine, fieldsOf, requiredOf } from "../../core/json-schema.js";
import { isPlainObject } from "../../core/plain.js";
import type { Checked, JsonSchema, Schema } from "../../core/schema.js";
import { foldInput, type Node } from "../../engine/index.js";
import { type Description, describeSchema, publicForm } from "../json/describe.js";
import { branchesOf, readBySchema } from "../json/read.js";
import { asField, defineSchema, needsField, validateSent } from "../json/schemas.js";
import { toData } from "../text.js";

/** What a tool takes. */
export interface Input {
  readonly describe: Description;
  /** Gives the value that the tool's code gets. */
  readonly schema: Schema;
  /** The tool is a flow, whose steps apply their own schemas, so it is given the value unparsed. */
  readonly isFlow?: boolean;
}

/** A tool's arguments as a model sends them, which is always one object. */
export interface Arguments {
  readonly json: JsonSchema;
  /** Gives what `run` gets. */
  read(sent: unknown): Promise<Checked<unknown>>;
  /** What the tool's code would see, defaults and all, as JSON for a person. */
  preview(sent: unknown): Promise<unknown>;
}

function unchecked(json: JsonSchema): Input {
  return { describe: async () => json, schema: defineSchema(json, (value) => ({ value })) };
}

const TEXT: JsonSchema = { type: "string" };

export const ANY_OBJECT: Input = unchecked({});

export function inputOf(what: string, schema: Schema): Input {
  return { describe: describeSchema(what, schema), schema };
}

function listOf(item: Input): Input {
  const schema = defineSchema({}, async (list) => {
    if (!Array.isArray(list)) return { problem: "it must be a list" };
    const values: unknown[] = [];
    for (const [index, each] of list.entries()) {
      const checked = await validateSent(item.schema, each);
      if (checked.problem !== undefined) return { problem: `item ${index}: ${checked.problem}` };
      values.push(checked.value);
    }
    return { value: values };
  });
  const describe = async (): Promise<JsonSchema> => {
    const { $defs, ...items } = await item.describe();
    return { type: "array", items, ...($defs ? { $defs } : {}) };
  };
  return { describe, schema };
}

/** Every member of a `parallel` gets the same value, so it must suit them all. */
function allOf(members: readonly Input[]): Input {
  const schema = defineSchema({}, async (value) => {
    let merged: unknown;
    for (const member of members) {
      const checked = await validateSent(member.schema, value);
      if (checked.problem !== undefined) return checked;
      merged = isPlainObject(merged) ? { ...merged, ...Object(checked.value) } : checked.value;
    }
    return { value: merged };
  });
  const describe = async (): Promise<JsonSchema> => {
    return combine(await Promise.all(members.map((member) => member.describe())));
  };
  return { describe, schema };
}

/** A `branch` gives its input to its condition and then to one runner, whose fields must be offered too. */
function branchOf(condition: Input | undefined, runners: (Input | undefined)[]): Input | undefined {
  const declared = runners.filter((runner) => runner !== undefined);
  if (declared.length === 0 || (!condition && declared.length < runners.length)) return condition;
  const describe = async (): Promise<JsonSchema> => {
    const own = await condition?.describe();
    const others = await Promise.all(declared.map((runner) => runner.describe()));
    const all = own ? [own, ...others] : others;
    if (all.some(({ type }) => type !== "object")) return own ?? TEXT;
    const names = [...new Set(others.flatMap((json) => Object.keys(fieldsOf(json))))];
    const fields = names.map((name) => {
      const anyOf = others.flatMap((json) => fieldsOf(json)[name] ?? []);
      return [name, anyOf.length === 1 ? anyOf[0] : { anyOf }];
    });
    const isShared = (name: string): boolean =>
      declared.length === runners.length && others.every((json) => requiredOf(json).includes(name));
    const properties = { ...Object.fromEntries(fields), ...fieldsOf(own ?? {}) };
    const required = [...new Set([...requiredOf(own ?? {}), ...names.filter(isShared)])];
    return { ...combine(all), properties, required };
  };
  // The runner that is chosen checks its own fields.
  return { describe, schema: allOf(condition ? [ANY_OBJECT, condition] : [ANY_OBJECT]).schema };
}

/** A flow takes what the steps that first receive its input declare, or else one text. */
export function inputOfFlow(what: string, flow: Node): Input {
  const of = (schema: Schema): Input => inputOf(what, schema);
  const declared = foldInput(flow, { of, all: allOf, list: listOf, choice: branchOf });
  return { ...(declared ?? unchecked(TEXT)), isFlow: true };
}

/** Providers take only an object, so anything else is offered as the field `input`. */
export function asArguments(json: JsonSchema): JsonSchema {
  return needsField(json) ? asField("input", json) : { type: "object", properties: {}, ...json };
}

export async function argumentsOf({ describe, schema, isFlow }: Input): Promise<Arguments> {
  const given = await describe();
  const isField = needsField(given);
  const takesObject = branchesOf(given, given).some(
    (form) => form.type === "object" || form.properties,
  );
  const unparsed = defineSchema(given, async (value) => {
    const checked =
      value === undefined ? { problem: '"input" is required' } : await validateSent(schema, value);
    return checked.problem === undefined ? { value } : checked;
  });
  const readBy = async (by: Schema, sent: unknown): Promise<Checked<unknown>> => {
    if (!isPlainObject(sent)) return { problem: "they must be a JSON object" };
    // An object that should be the field `input` may come bare, as release 0.1.0 offered some.
    const isBare = takesObject && Object.keys(sent).length > 0 && !("input" in sent);
    return readBySchema(isField && !isBare ? sent.input : sent, by, given);
  };
  return {
    json: publicForm(asArguments(given)),
    read: (sent) => readBy(isFlow ? unparsed : schema, sent),
    async preview(sent) {
      const checked = await readBy(schema, sent);
      if (checked.problem !== undefined) return toData(sent);
      return toData(isField ? { input: checked.value } : checked.value);
    },
  };
}
