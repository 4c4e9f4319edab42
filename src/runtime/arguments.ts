import { FlowError } from "../core/errors.js";
import { checkCount, checkName } from "../core/options.js";
import { describeType, isPlainObject } from "../core/plain.js";

const LONGEST_NAME = 512;
/** NUL and lone surrogates do not survive every database. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: NUL is what it looks for
const UNSTORABLE = /[\u0000\p{Surrogate}]/u;

export function isStorable(name: string): boolean {
  return name.length <= LONGEST_NAME && !UNSTORABLE.test(name);
}

export function checkStoredName(what: string, name: string): string {
  if (isStorable(checkName(what, name, "INVALID_ARGUMENT"))) return name;
  const message = `${what} must be well-formed text without NUL, of at most ${LONGEST_NAME} characters.`;
  throw new FlowError("INVALID_ARGUMENT", message);
}

export function checkLabels(labels: unknown = {}): void {
  if (isPlainObject(labels) && Object.values(labels).every((v) => typeof v === "string")) return;
  throw new FlowError(
    "INVALID_ARGUMENT",
    'labels must be a record of text, such as { user: "7" }.',
  );
}

export function pageSize(limit: number | undefined): number | undefined {
  if (limit === undefined || limit === Infinity) return undefined;
  return checkCount("limit", limit, 0, "INVALID_ARGUMENT");
}

/** Checks the text filters of a query. One that could not have been stored matches nothing. */
export function canMatch(filters: Record<string, unknown>): boolean {
  return Object.entries(filters).every(([name, text = ""]) => {
    if (typeof text === "string") return isStorable(text);
    throw new FlowError("INVALID_ARGUMENT", `${name} must be text, not ${describeType(text)}.`);
  });
}
