import type { Context } from "../../chain/index.js";
import { sameValue } from "../../core/equal.js";
import { isPlainObject } from "../../core/plain.js";
import { defineSchema } from "../json/schemas.js";
import { shorten, toText } from "../text.js";
import type { PreparedTool } from "./definition.js";

export interface Decision {
  approved: boolean;
  reason?: string;
  /** To use in place of the model's. */
  arguments?: unknown;
  /** Nobody answered before the deadline. */
  expired?: boolean;
}

interface Proposal {
  /** The model's arguments. */
  readonly sent: unknown;
  /** What the tool would run with. Absent on a call that release 0.1.0 asked about, which showed `sent`. */
  readonly shown: unknown;
  readonly timeout: number | undefined;
}

const EXPIRED: Decision = { approved: false, expired: true };

const approved = defineSchema<boolean>(
  { type: "boolean", description: "Whether the call may run" },
  (value) => (typeof value === "boolean" ? { value } : { problem: "it must be true or false" }),
);

const reason = defineSchema<string | undefined>(
  { type: "string", description: "A note for the model" },
  (value) =>
    value === undefined || typeof value === "string" ? { value } : { problem: "it must be text" },
);

/** A field that the person left as shown has been through the schema, and must not be transformed twice. */
function withUnchanged(edited: unknown, { sent, shown }: Proposal): unknown {
  if (!isPlainObject(edited) || !isPlainObject(sent) || !isPlainObject(shown)) return edited;
  const isKept = (name: string): boolean =>
    sent[name] != null && sameValue(edited[name], shown[name]);
  return Object.fromEntries(
    Object.keys(edited).map((name) => [name, (isKept(name) ? sent : edited)[name]]),
  );
}

/** Pauses until a person allows or denies this call, with these arguments. */
export function askApproval(
  ctx: Context,
  tool: PreparedTool,
  proposal: Proposal,
): Promise<Decision> {
  const { sent, shown, timeout } = proposal;
  const schema = (shown === undefined && tool.firstSchema?.()) || tool.arguments.json;
  const json = { ...schema, description: "Arguments to use in place of the model's" };
  const edited = defineSchema<unknown>(json, async (given) => {
    const value = withUnchanged(given, proposal);
    const checked = value === undefined ? undefined : await tool.arguments.read(value);
    // Kept as given: the tool's schema sees them again when the call runs.
    return checked?.problem === undefined ? { value } : checked;
  });
  const args = shown === undefined ? sent : shown;
  const question = `Allow the tool "${tool.name}" to run with ${shorten(toText(args), 1000)}?`;
  const details = { tool: tool.name, arguments: args };
  return ctx.ask(
    question,
    { approved, reason, arguments: edited },
    { details, timeout, default: EXPIRED },
  );
}

function withMissing(sent: unknown, shown: unknown): unknown {
  if (Array.isArray(sent) && Array.isArray(shown))
    return sent.map((item, index) => withMissing(item, shown[index]));
  if (!isPlainObject(sent) || !isPlainObject(shown)) return sent ?? shown;
  const names = Object.keys({ ...sent, ...shown });
  return Object.fromEntries(names.map((name) => [name, withMissing(sent[name], shown[name])]));
}

/**
 * The arguments that make the tool run with what was shown. A default may come out differently when
 * it is computed again, as a new id does, or may have been changed by a deploy.
 */
export async function asApproved(
  tool: PreparedTool,
  sent: unknown,
  shown: unknown,
): Promise<unknown> {
  const gives = async (args: unknown): Promise<boolean> =>
    sameValue(await tool.arguments.preview(args), shown);
  if (shown === undefined || (await gives(sent))) return sent;
  const filled = withMissing(sent, shown);
  return (await gives(filled)) ? filled : sent;
}
