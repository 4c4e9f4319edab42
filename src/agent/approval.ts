import { validate } from "../core/schema.js";
import type { Context } from "../engine/step/context.js";
import { defineSchema } from "./schemas.js";
import { shorten, toText } from "./text.js";
import type { PreparedTool } from "./tool.js";

export interface Decision {
  approved: boolean;
  reason?: string;
  /** To use in place of the model's. */
  arguments?: unknown;
}

const approved = defineSchema<boolean>(
  { type: "boolean", description: "Whether the call may run" },
  (value) => (typeof value === "boolean" ? { value } : { problem: "it must be true or false" }),
);

const reason = defineSchema<string | undefined>(
  { type: "string", description: "A note for the model" },
  (value) =>
    value === undefined || typeof value === "string" ? { value } : { problem: "it must be text" },
);

/** Pauses until a person allows or denies this call, with these arguments. */
export function askApproval(
  ctx: Context,
  name: string,
  tool: PreparedTool,
  args: unknown,
): Promise<Decision> {
  const json = { ...tool.inputSchema, description: "Arguments to use in place of the model's" };
  const edited = defineSchema<unknown>(json, async (value) => {
    const checked = value === undefined ? undefined : await validate(tool.input, value);
    // Kept as given: the tool's schema sees them again when the call runs.
    return checked?.problem === undefined ? { value } : checked;
  });
  const question = `Allow the tool "${name}" to run with ${shorten(toText(args), 1000)}?`;
  const details = { tool: name, arguments: args };
  return ctx.ask(question, { approved, reason, arguments: edited }, { details });
}
