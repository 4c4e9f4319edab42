import { type Command, InvalidArgumentError, Option } from "commander";
import { ChainStatus } from "../../core/status.js";
import type { ListOptions } from "../../runtime/index.js";
import { count, moment } from "../options.js";

export interface FilterOptions {
  status?: ChainStatus[];
  flow?: string;
  label?: Record<string, string>;
  prefix?: string;
  since?: number;
  until?: number;
  limit?: number;
  after?: string;
}

export const STATUSES = Object.values(ChainStatus).filter((value) => typeof value === "number");

/** The start of a name is enough, so `pause` means both pauses. */
function statuses(text: string, earlier: ChainStatus[] = []): ChainStatus[] {
  const found = text.split(",").flatMap((word) => {
    const start = word.trim().toUpperCase().replace("PAUSED", "PAUSE");
    const matches = STATUSES.filter((status) => start && ChainStatus[status].startsWith(start));
    if (matches.length > 0) return matches;
    const names = STATUSES.map((status) => ChainStatus[status]);
    throw new InvalidArgumentError(`Choose from ${names.join(", ")}.`);
  });
  return [...earlier, ...found];
}

function label(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError("It must be name=value.");
  if (Object.hasOwn(earlier, name))
    throw new InvalidArgumentError("A chain has one value for each label.");
  return { ...earlier, [name]: value };
}

export function labelOption(): Option {
  return new Option(
    "--label <name=value>",
    "only chains with this label; may be repeated",
  ).argParser(label);
}

export function periodOptions(command: Command): Command {
  return command
    .option("--since <time>", "only chains created from then on, such as 2027-01-31 or 12h", moment)
    .option("--until <time>", "only chains created before then", moment);
}

/** Adds the filters of `list`, apart from `--flow`, which each command describes itself. */
export function filterOptions(command: Command): Command {
  command
    .option("--status <names>", "only these statuses, such as error or pause", statuses)
    .addOption(labelOption())
    .option("--prefix <text>", "only ids that start with this");
  return periodOptions(command)
    .option("--limit <n>", "at most this many", count)
    .option("--after <id>", "start after this chain");
}

export function filtersOf(options: FilterOptions): ListOptions {
  const { status, flow, label: labels, prefix, since, until, limit, after } = options;
  return { status, flow, labels, prefix, since, until, limit, after };
}
