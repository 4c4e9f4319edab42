import { FlowError } from "../core/errors.js";
import { isPlainObject } from "../core/plain.js";
import { type Checked, type JsonSchema, type Schema, toJsonSchema } from "../core/schema.js";
import type { Context } from "../engine/step/context.js";
import { asField, needsField, validateSent } from "./schemas.js";
import { findJson } from "./text.js";

/** How a reply becomes a value. */
export interface Reading {
  readonly schema: JsonSchema | undefined;
  read(text: string): Checked<unknown> | Promise<Checked<unknown>>;
  /** What the model is told, after the problem, when it gets its second try. */
  readonly hint: string;
  /** Called when the second try is no better. Throws, or gives the value to go on with. */
  giveUp(problem: string, text: string, ctx: Context): unknown;
}

/** Reads replies as JSON that fits `output`. */
export function jsonReading(output: Schema): Reading {
  const json = toJsonSchema(output);
  const isField = needsField(json);
  const schema = isField ? asField("value", json) : { type: "object", ...json };
  return {
    schema,
    hint: `Reply again with only JSON that fits this schema: ${JSON.stringify(schema)}`,
    async read(text) {
      const found = findJson(text);
      // A server that ignores the schema may send the value bare, even text without its quotes.
      if (!found && json.type === "string") return validateSent(output, text.trim());
      if (!found) return { problem: "it is not JSON" };
      const { value } = found;
      const isWrapped = isField && isPlainObject(value) && Object.keys(value).join() === "value";
      return validateSent(output, isWrapped ? value.value : value);
    },
    giveUp(problem, _, { path }) {
      throw new FlowError(
        "INVALID_OUTPUT",
        `The reply of agent "${path}" does not fit its output schema, even after a repair turn: ${problem}. retry() asks again.`,
      );
    },
  };
}
