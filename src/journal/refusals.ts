import { FlowError, messageOf } from "../core/errors.js";
import { describeType } from "../core/plain.js";

/**
 * The codec recurses, and how far it gets depends on the process. This is well short of that, so a
 * value that one process stored can be read by any other.
 */
export const MOST_LEVELS = 500;

export function isTooDeep(value: unknown, levels = MOST_LEVELS, seen = new Set<object>()): boolean {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return false;
  if (seen.has(value)) return false;
  if (levels === 0) return true;
  seen.add(value);
  const parts =
    value instanceof Map || value instanceof Set
      ? [...value.entries()].flat()
      : Object.values(value);
  return parts.some((part) => isTooDeep(part, levels - 1, seen));
}

export function tooDeep(what: string): FlowError {
  const message = `${what} is nested more than ${MOST_LEVELS} levels deep. Flatten it, or pass it as text.`;
  return new FlowError("LIMIT_EXCEEDED", message);
}

export function tooLarge(what: string, size: number, name: string, limit: number): FlowError {
  return new FlowError(
    "LIMIT_EXCEEDED",
    `${what} takes ${size} characters, over the limit of ${limit}. Store it elsewhere and pass a ` +
      `reference, or raise limits.${name}.`,
  );
}

/** Turns what the codec threw into an error that names the field. */
export function notStorable(what: string, thrown: unknown): FlowError {
  if (thrown instanceof FlowError) return thrown;
  if (thrown instanceof RangeError && /call stack/.test(thrown.message)) return tooDeep(what);
  const { path, value } = Object(thrown) as { path?: string; value?: unknown };
  const field = path ? `its field ${path.replace(/^\./, "")}` : "it";
  const { subclass } = Object(typeof value === "function" && value) as { subclass?: string };
  const type =
    subclass === undefined
      ? describeType(value)
      : `an instance of ${subclass}, which extends a built-in class and so needs encode and decode`;
  const problem = value === undefined ? messageOf(thrown) : `${field} is ${type}`;
  return new FlowError(
    "NOT_STORABLE",
    `${what} cannot be stored: ${problem}. Use plain data, register the class in the Runtime's ` +
      "classes, or pass clients in context.",
  );
}
