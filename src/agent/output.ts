import type { Context } from "../chain/index.js";
import { FlowError } from "../core/errors.js";
import { isPlainObject } from "../core/plain.js";
import type { Checked, JsonSchema, Schema } from "../core/schema.js";
import { describeSchema, publicForm } from "./json/describe.js";
import { findJson } from "./json/parse.js";
import { readBySchema } from "./json/read.js";
import { asField, needsField } from "./json/schemas.js";

/** How a reply becomes a value. */
export interface Reading {
  readonly schema: JsonSchema | undefined;
  read(text: string): Promise<Checked<unknown>>;
  /** What the model is told, after the problem, when it gets its second try. */
  readonly hint: string;
  /** Called when the second try is no better. Throws, or gives the value to go on with. */
  giveUp(problem: string, text: string, ctx: Context): unknown;
}

function readingOf(output: Schema, json: JsonSchema): Reading {
  const isField = needsField(json);
  const schema = publicForm(isField ? asField("value", json) : { type: "object", ...json });
  return {
    schema,
    hint: `Reply again with only JSON that fits this schema: ${JSON.stringify(schema)}`,
    async read(text) {
      if (text.trim() === "") return { problem: "it is empty" };
      const found = await findJson(text);
      // A server that ignores the schema may send the value bare, even text without its quotes.
      if (!found && json.type === "string") return readBySchema(text.trim(), output, json);
      if (!found) return { problem: "it is not JSON" };
      const { value } = found;
      const isWrapped = isField && isPlainObject(value) && Object.keys(value).join() === "value";
      return readBySchema(isWrapped ? value.value : value, output, json);
    },
    giveUp(problem, _, { path }) {
      throw new FlowError(
        "INVALID_OUTPUT",
        `The reply of agent "${path}" does not fit its output schema, even after a repair turn: ${problem}. retry() asks again.`,
      );
    },
  };
}

/** Reads replies as JSON that fits `output`. */
export function jsonReading(owner: string, output: Schema): () => Promise<Reading> {
  const describe = describeSchema(`The output of ${owner}`, output);
  let reading: Reading | undefined;
  return async () => {
    reading ??= readingOf(output, await describe());
    return reading;
  };
}
