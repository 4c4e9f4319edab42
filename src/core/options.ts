import { type ErrorCode, FlowError, quoteAll } from "./errors.js";
import { describeType } from "./plain.js";

/** Refuses a misspelt option, which plain JavaScript would otherwise ignore without a word. */
export function checkOptions(
  owner: string,
  options: unknown,
  known: readonly string[],
  code: ErrorCode = "INVALID_FLOW",
): void {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new FlowError(code, `${owner} takes an object of options, not ${describeType(options)}.`);
  }
  for (const name of Object.keys(options)) {
    if (!known.includes(name)) {
      throw new FlowError(code, `${owner} has no option "${name}". It takes ${quoteAll(known)}.`);
    }
  }
}

/** Returns `value` if it is a whole number of at least `least`, or `Infinity`. */
export function checkCount(
  what: string,
  value: number,
  least = 1,
  code: ErrorCode = "INVALID_FLOW",
): number {
  if ((Number.isInteger(value) || value === Infinity) && value >= least) return value;
  throw new FlowError(code, `${what} must be a whole number of ${least} or more, not ${value}.`);
}

/** Returns `value` if it is text that is not empty. */
export function checkName(what: string, value: string, code: ErrorCode = "INVALID_FLOW"): string {
  if (typeof value === "string" && value !== "") return value;
  const given = value === "" ? "empty text" : describeType(value);
  throw new FlowError(code, `${what} must be text, not ${given}.`);
}
