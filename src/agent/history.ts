import type { Context } from "../chain/index.js";
import { FlowError } from "../core/errors.js";
import { Message, type Part, type Role } from "../core/message.js";
import { describeType, isPlainObject } from "../core/plain.js";

const ROLES: readonly unknown[] = ["system", "user", "assistant", "tool"];
/** The fields of each type of part that must be text. */
const TEXT_FIELDS: Record<Part["type"], readonly string[]> = {
  text: ["text"],
  reasoning: ["text"],
  source: [],
  file: ["mediaType"],
  "tool-call": ["callId", "name"],
  "tool-result": ["callId", "name"],
};

/** JSON writes a Buffer as `{ type, data }`, and other bytes as an object with a key for each. */
function reviveData(data: unknown): unknown {
  if (typeof data === "string" || data instanceof Uint8Array || data instanceof URL) return data;
  const numbers = Object.values(Object(data).type === "Buffer" ? Object(data).data : Object(data));
  return data && numbers.every(Number.isInteger) ? Uint8Array.from(numbers as number[]) : undefined;
}

/** A tool's result may hold Messages, whose files the model was shown. */
function reviveResult(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(reviveResult);
  if (!isPlainObject(value)) return value;
  const message =
    typeof value.text === "string" && typeof value.id === "string" && reviveMessage(value);
  return (
    message ||
    Object.fromEntries(Object.entries(value).map(([key, item]) => [key, reviveResult(item)]))
  );
}

function revivePart(part: unknown): Part | undefined {
  if (!isPlainObject(part) || !Object.hasOwn(TEXT_FIELDS, part.type as string)) return undefined;
  if (TEXT_FIELDS[part.type as Part["type"]].some((name) => typeof part[name] !== "string"))
    return undefined;
  if (part.type === "tool-result") return { ...part, result: reviveResult(part.result) } as Part;
  if (part.type !== "file") return part as Part;
  const data = reviveData(part.data);
  return data === undefined ? undefined : ({ ...part, data } as Part);
}

function reviveMessage(json: Record<string, unknown>): Message | undefined {
  if (!ROLES.includes(json.role) || !Array.isArray(json.parts)) return undefined;
  const parts = json.parts.map(revivePart);
  if (!parts.every((part) => part !== undefined)) return undefined;
  const [id, path, finishReason] = ["id", "path", "finishReason"].map((name) =>
    typeof json[name] === "string" ? json[name] : undefined,
  );
  return new Message(json.role as Role, parts, {
    id,
    path,
    finishReason: finishReason as Message["finishReason"],
  });
}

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
  const list = ctx.memory.get(key) ?? [];
  if (!Array.isArray(list)) return refuse(describeType(list));
  return list.map(
    (item, index) =>
      messageOf(item) ??
      refuse(`a list with ${describeType(item)} at index ${index} that is not one`),
  );
}
