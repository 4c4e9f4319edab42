import { note } from "../terminal/output.js";
import { formatDuration } from "../terminal/text.js";

const WIDTH = 20;

/** What the bar says, given how many rows have ended and how many of those this run worked on. */
export function progressLine(done: number, total: number, worked: number, ms: number): string {
  const full = Math.floor((done / total) * WIDTH);
  const count = `${done.toLocaleString("en")}/${total.toLocaleString("en")}`;
  const bar = `[${"#".repeat(full).padEnd(WIDTH, "-")}] ${count}`;
  if (worked === 0) return bar;
  const rate = (worked / ms) * 1000;
  const left = formatDuration(((total - done) / rate) * 1000);
  return `${bar}  ${rate.toFixed(rate < 10 ? 1 : 0)} rows/s  ${left} left`;
}

/** A bar that is redrawn on a terminal. In a log it is a line every ten seconds. */
export class Progress {
  private done = 0;
  private worked = 0;
  private drawn = false;
  private readonly startedAt = Date.now();
  private readonly live = process.stderr.isTTY && process.env.TERM !== "dumb";
  private readonly timer = setInterval(() => this.draw(), this.live ? 100 : 10_000);

  constructor(private readonly total: number) {}

  /** Rows that an earlier run finished cost nothing, and are left out of the rate. */
  advance(worked: boolean): void {
    this.done++;
    if (worked) this.worked++;
  }

  /** Makes room for other text on the terminal. */
  clear(): void {
    if (this.drawn) process.stderr.write("\r\x1b[K");
    this.drawn = false;
  }

  stop(): void {
    clearInterval(this.timer);
    this.clear();
  }

  private draw(): void {
    const line = progressLine(this.done, this.total, this.worked, Date.now() - this.startedAt);
    if (this.live)
      process.stderr.write(`\r${line.slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`);
    else note(line);
    this.drawn = this.live;
  }
}
