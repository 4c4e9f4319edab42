import { FlowError } from "./errors.js";

/** Milliseconds, or text such as `"90s"`, `"2 days"` or `"1h 30m"`. */
export type Duration = number | string;

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
];

/** Keeps `now + duration` a valid date. */
const LONGEST = 4e15;

function parse(text: string): number {
  let total = Number.NaN;
  const rest = text.toLowerCase().replace(/(\d*\.?\d+)\s*([a-z]+)/g, (term, amount, unit) => {
    const size = UNITS.find(([pattern]) => pattern.test(unit))?.[1];
    if (size === undefined) return term;
    total = (total || 0) + Number(amount) * size;
    return "";
  });
  return rest.trim() === "" ? total : Number.NaN;
}

export function toMilliseconds(duration: Duration, what = "A duration"): number {
  const ms = typeof duration === "string" && duration.length < 100 ? parse(duration) : duration;
  if (typeof ms === "number" && ms >= 0 && ms <= LONGEST) return Math.ceil(ms);
  const given = typeof duration === "string" ? JSON.stringify(duration) : String(duration);
  throw new FlowError(
    "INVALID_ARGUMENT",
    `${what} must be milliseconds or text such as "90s" or "2 days", not ${given}.`,
  );
}
