import { commandLine } from "../chain/commands.js";
import { Exit } from "../exit.js";
import { formatDuration, plural, safeLine } from "../terminal/text.js";
import type { Outcome } from "./results.js";
import { NEEDS_A_PERSON } from "./runner.js";

const MOST_FAILURES = 5;

/** Counts how the rows of one run ended, and says what to do next. */
export class Summary {
  private readonly counts = { finished: 0, failed: 0, paused: 0 };
  private readonly failures: string[] = [];
  private readonly startedAt = Date.now();
  private earlier = 0;
  private asks = false;
  private undecided: string | undefined;

  add(row: number, { id, status, error }: Outcome, earlier: boolean): void {
    const isFailed = status === "ERROR" || status === "FINISHED_ABNORMAL";
    this.counts[status === "FINISHED_NORMAL" ? "finished" : isFailed ? "failed" : "paused"]++;
    if (earlier && !isFailed) this.earlier++;
    this.asks ||= status === "PAUSE_FOR_INPUT";
    if (!error) return;
    if (id && NEEDS_A_PERSON.includes(error.code)) this.undecided ??= id;
    if (this.failures.length === MOST_FAILURES) return;
    this.failures.push(safeLine(`  row ${row}: ${error.code}: ${error.message}`, 400));
  }

  get exitCode(): number {
    if (this.counts.failed > 0) return Exit.failed;
    return this.counts.paused > 0 ? Exit.paused : Exit.finished;
  }

  lines(store: string | undefined): string[] {
    const { finished, failed, paused } = this.counts;
    const count = (rows: number): string => rows.toLocaleString("en");
    const earlier = this.earlier > 0 ? ` (${count(this.earlier)} in an earlier run)` : "";
    const took = formatDuration(Date.now() - this.startedAt);
    const lines = [
      `${plural(finished + failed + paused, "row")} in ${took}: ${count(finished)} finished` +
        `${earlier}, ${count(failed)} failed, ${count(paused)} paused.`,
      ...this.failures,
    ];
    if (this.undecided) {
      const command = commandLine("show", [this.undecided], { store });
      lines.push(
        `A step that may have taken effect is not tried again until you decide: ${command}`,
      );
    }
    if (this.asks) lines.push(`To see the questions: ${commandLine("requests", [], { store })}`);
    if (failed + paused > 0) lines.push("Run the same command again to go on.");
    return lines;
  }
}
