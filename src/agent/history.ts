import { type Context, stepOf } from "../chain/index.js";
import { FlowError } from "../core/errors.js";
import { Message, type Role } from "../core/message.js";
import { describeType } from "../core/plain.js";
import { ROLES, reviveMessage } from "./revive.js";

function messageOf(item: unknown): Message | undefined {
  if (item instanceof Message) return item;
  if (typeof item === "string") return new Message("user", item);
  const fields: Record<string, unknown> = Object(item);
  if (Array.isArray(fields.parts)) return reviveMessage(fields);
  const text = fields.text ?? fields.content;
  const isTurn = fields.role !== "tool" && ROLES.includes(fields.role) && typeof text === "string";
  return isTurn ? new Message(fields.role as Role, text) : undefined;
}

/** The conversation in memory. It may also hold text, `{ role, text }`, and Messages that went through JSON. */
export function readHistory(ctx: Context, key: string): Message[] {
  const refuse = (what: string): never => {
    const message = `Memory "${key}" must be a list of Messages to serve as a conversation, but holds ${what}.`;
    throw new FlowError("INVALID_ARGUMENT", message);
  };
  const list = stepOf(ctx).peek(key) ?? [];
  if (!Array.isArray(list)) return refuse(describeType(list));
  return list.map(
    (item, index) =>
      messageOf(item) ??
      refuse(`a list with ${describeType(item)} at index ${index} that is not one`),
  );
}
