import { snapshotOf } from "../core/equal.js";
import { Message, type Part } from "../core/message.js";

export function isImmutable(value: unknown): boolean {
  const type = typeof value;
  return value === null || (type !== "object" && type !== "function" && type !== "symbol");
}

/** Bytes, and the arguments and results of tools, are objects that a step could change. */
export function isFlat(message: Message): boolean {
  return message.parts.every((part) => Object.values(part).every(isImmutable));
}

export function freeze(message: Message): Message {
  for (const part of message.parts) Object.freeze(part);
  Object.freeze(message.parts);
  return Object.freeze(message);
}

/** Whether it is a small tree of arrays and plain objects, which `copyOf` can copy without the codec. */
export function isPlainData(value: unknown, levels = 32): boolean {
  if (isImmutable(value)) return true;
  const isPlain = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
  if (!isPlain || levels === 0 || Object.hasOwn(value as object, "__proto__")) return false;
  return Object.values(value as object).every((part) => isPlainData(part, levels - 1));
}

export function copyOf(message: Message): Message {
  return new Message(message.role, snapshotOf(message.parts) as Part[], message);
}
