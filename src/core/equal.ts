import { Message } from "./message.js";
import { isPlainObject } from "./plain.js";

/**
 * Whether two inputs mean the same. Code that runs again builds fresh objects, closures and
 * message ids, so identity, functions and ids do not count.
 */
export function sameValue(a: unknown, b: unknown, seen = new Map<object, object>()): boolean {
  if (a === b || Object.is(a, b)) return true;
  if (typeof a === "function") return typeof b === "function";
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  if (seen.get(a) === b) return true;
  seen.set(a, b);
  if (Object.prototype.toString.call(a) !== Object.prototype.toString.call(b)) return false;

  const left = contents(a);
  const right = contents(b);
  if (left.length !== right.length) return false;
  for (let i = 0; i < left.length; i++) if (!sameValue(left[i], right[i], seen)) return false;
  return true;
}

/** A copy, as deep as plain data goes, for `sameValue` to compare with later. */
export function snapshotOf(value: unknown, seen?: Map<unknown, unknown>): unknown {
  if (value instanceof Map) return new Map(value);
  if (value instanceof Set) return new Set(value);
  if (!Array.isArray(value) && !isPlainObject(value)) return value;
  const copies = seen ?? new Map();
  if (copies.has(value)) return copies.get(value);
  const copy = (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>;
  copies.set(value, copy);
  for (const key of Object.keys(copy)) copy[key] = snapshotOf(copy[key], copies);
  return copy;
}

function contents(value: object): ArrayLike<unknown> {
  if (Array.isArray(value)) return value;
  if (value instanceof Message) return [value.role, value.parts];
  if (value instanceof Date) return [value.getTime()];
  if (value instanceof Map || value instanceof Set) return [...value];
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  if (ArrayBuffer.isView(value)) {
    return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  }
  if (value instanceof URL || value instanceof URLSearchParams || value instanceof RegExp) {
    return [String(value)];
  }
  const fields = Object.entries(value)
    .filter(([, field]) => field !== undefined)
    .sort(([x], [y]) => (x < y ? -1 : 1));
  return value instanceof Error ? [value.name, value.message, fields] : fields;
}
