import type { ReactNode } from "react";
import { Setting, useSetting } from "./setting";

const clock = new Setting(Date.now());
setInterval(() => clock.set(Date.now()), 1000);

/** The time, with a new render each second. */
export function useNow(): number {
  useSetting(clock);
  return Date.now();
}

const relative = new Intl.RelativeTimeFormat("en");
const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
] as const;

function fromNow(ms: number): string {
  const unit = UNITS.find(([, size]) => Math.abs(ms) >= size);
  if (!unit || (ms < 0 && ms > -10_000)) return "just now";
  return relative.format(Math.round(ms / unit[1]), unit[0]);
}

/** "5 minutes ago" or "in 2 days", with the exact time on hover. */
export function Time({ at }: { at: number }): ReactNode {
  const now = useNow();
  return <time title={new Date(at).toLocaleString()}>{fromNow(at - now)}</time>;
}
