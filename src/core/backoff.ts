const LONGEST_MS = 30_000;

/** The wait after `failures` tries: `first`, doubling up to a ceiling, and up to a quarter more. */
export function backoff(first: number, failures: number): number {
  const doubled = first * 2 ** Math.min(failures - 1, 30);
  const capped = Math.min(doubled, Math.max(first * 8, LONGEST_MS));
  return Math.round(capped * (1 + Math.random() / 4));
}
