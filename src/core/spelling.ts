import { quoteAll } from "./errors.js";

/** A name without what people vary freely: case, spaces, hyphens and underscores. */
export function fold(name: string): string {
  return name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_\p{Pd}\p{Cf}]/gu, "");
}

/** Edits that turn `a` into `b`, where swapping two neighbours counts as one. */
export function distance(a: string, b: string): number {
  let older: number[] = [];
  let previous = Array.from({ length: b.length + 1 }, (_, j) => j);
  const cost = (row: number[], j: number): number => row[j] ?? Infinity;
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const replace = cost(previous, j) + (a[i] === b[j] ? 0 : 1);
      const swap = a[i] === b[j - 1] && a[i - 1] === b[j] ? cost(older, j - 1) + 1 : Infinity;
      row.push(Math.min(replace, swap, cost(previous, j + 1) + 1, cost(row, j) + 1));
    }
    [older, previous] = [previous, row];
  }
  return cost(previous, b.length);
}

/** The known name that `name` is most likely a misspelling of. */
export function closest(name: string, known: Iterable<string>): string | undefined {
  const given = fold(name).slice(0, 64);
  let best: string | undefined;
  let least = Math.max(1, Math.floor(given.length / 3)) + 1;
  for (const candidate of known) {
    const edits = distance(given, fold(candidate).slice(0, 64));
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best;
}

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
