import type { Command } from "commander";
import { ChainStatus } from "../../core/status.js";
import type { StatsOptions, StatsRow } from "../../runtime/index.js";
import { periodOptions } from "../chain/filters.js";
import { jsonOption, storeOption } from "../options.js";
import { withStore } from "../project/runtime.js";
import { note, print, printJson } from "../terminal/output.js";
import { plural, table } from "../terminal/text.js";

interface Options extends StatsOptions {
  by?: ("flow" | "day" | "status")[];
  store?: string;
  json?: boolean;
}

/** A sum that leaves something out ends in `+`, and one of which nothing is known is `?`. */
function showSum(sum: number, isPartial: boolean): string {
  const figure = sum.toLocaleString("en", { maximumFractionDigits: 6 });
  return !isPartial ? figure : sum === 0 ? "?" : `${figure}+`;
}

function figuresOf({ chains, unrecorded, usage }: StatsRow): string[] {
  return [
    showSum(chains, false),
    showSum(usage.calls, unrecorded > 0),
    showSum(usage.totalTokens, unrecorded + usage.uncounted > 0),
    showSum(usage.cost, unrecorded + usage.unpriced > 0),
  ];
}

function noteLeftOut(rows: readonly StatsRow[]): void {
  const tell = (noun: string, why: string, countOf: (row: StatsRow) => number): void => {
    const count = rows.reduce((sum, row) => sum + countOf(row), 0);
    if (count > 0) note(`Left out: ${plural(count, noun)} ${why}.`);
  };
  tell("call", "that reported no tokens", ({ usage }) => usage.uncounted);
  tell("call", "of unknown cost", ({ usage }) => usage.unpriced);
  tell("chain", "whose usage an earlier release did not sum", ({ unrecorded }) => unrecorded);
}

async function stats({ store, json, ...query }: Options): Promise<void> {
  const { by = [] } = query;
  const rows = await withStore(store, (runtime) => runtime.stats(query));
  const named = (row: StatsRow) => ({
    ...row,
    status: row.status === undefined ? undefined : ChainStatus[row.status],
  });
  if (json) return printJson(rows.map(named));
  if (rows.length === 0) return note("No chains.");
  const heading = [...by.map((key) => key.toUpperCase()), "CHAINS", "CALLS", "TOKENS", "COST"];
  const lines = rows.map((row) => [...by.map((key) => String(named(row)[key])), ...figuresOf(row)]);
  print(table([heading, ...lines]).join("\n"));
  noteLeftOut(rows);
}

export function define(command: Command): void {
  const keys = (text: string, earlier: string[] = []): string[] => [...earlier, ...text.split(",")];
  command
    .option("--by <keys>", "a row for each flow, day or status, such as day,flow", keys)
    .option("--flow <name>", "only chains of this flow");
  periodOptions(command).addOption(storeOption()).addOption(jsonOption()).action(stats);
}
