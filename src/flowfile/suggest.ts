import { quoteAll } from "../core/errors.js";
import { closest, distance, fold } from "../core/spelling.js";

export { closest, fold };

/** Stricter than `closest`, for where a wrong guess would stop a run. */
export function isSlipFor(name: string, known: string): boolean {
  const [a, b] = [fold(name).slice(0, 64), fold(known).slice(0, 64)];
  if (a === b) return true;
  // Data often has both `line1` and `line2`, or `error` and `errors`.
  if (/\d/.test(a + b) || a === `${b}s` || b === `${a}s`) return false;
  return a.length > 4 && b.length > 4 && distance(a, b) === 1;
}

/** A sentence that offers the closest name, or else lists them all. */
export function suggest(name: string, known: readonly string[]): string {
  const best = closest(name, known);
  if (best !== undefined) return `Did you mean "${best}"?`;
  return known.length > 0 ? `The choices are ${quoteAll(known)}.` : "There are none.";
}
