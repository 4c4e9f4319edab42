import { fold } from "../../core/spelling.js";
import { plural } from "../terminal/text.js";
import { type Row, type Rows, refusal, type TypedCell } from "./rows.js";

/** A record of a CSV file or a row of a sheet, with at least one cell that is not blank. */
export interface Line {
  /** Counts from 1. */
  number: number;
  cells: string[];
  /** A blank line stands above it. */
  afterBlank?: boolean;
  typed?: (TypedCell | undefined)[];
  problem?: string;
}

/** A table's lines, from its header on. */
interface Table {
  name: string;
  lines(): AsyncIterable<Line>;
  /** Something stands above the header. */
  hasTitle: boolean;
  /** In a sheet a row may end anywhere. In CSV that is a sign of a misplaced delimiter. */
  isRagged: boolean;
}

type Column = [name: string, index: number];

export function isBlank(cells: readonly string[]): boolean {
  return cells.every((cell) => cell.trim() === "");
}

/** Every delimiter is followed by a space, as in prose. */
export function isSpaced({ cells }: Line): boolean {
  const others = cells.slice(1).filter((cell) => cell !== "");
  return others.length > 0 && others.every((cell) => cell.startsWith(" "));
}

function namesOf({ cells }: Line): string[] {
  return cells.map((cell) => cell.replaceAll("\ufeff", "").trim());
}

/** A column without a name is called by its number. */
function columnsOf(name: string, header: Line, indexes: readonly number[]): Column[] {
  const names = namesOf(header);
  const seen = new Map<string, number>();
  return indexes.map((index) => {
    const column = names[index] || `column_${index + 1}`;
    const twin = seen.get(fold(column));
    if (twin !== undefined) {
      throw refusal(
        `${name}:${header.number}: Columns ${twin + 1} and ${index + 1} are both called "${column}". ` +
          "Rename one, or give --header-line if this line is not the header.",
      );
    }
    seen.set(fold(column), index);
    return [column, index];
  });
}

function widthProblem({ cells }: Line, least: number, most: number): string | undefined {
  const tooMany = !isBlank(cells.slice(most));
  if (!tooMany && cells.length >= least) return undefined;
  const advice = tooMany
    ? "Put text that contains the delimiter in quotes."
    : "Add a delimiter for each empty cell.";
  return `It has ${plural(cells.length, "cell")}, but the header has ${most}. ${advice}`;
}

/** Gives the cells of a table their columns. */
export async function readTable({ name, lines, hasTitle, isRagged }: Table): Promise<Rows> {
  let first: Line | undefined;
  for await (first of lines()) break;
  if (!first) throw refusal(`${name} has no header. It is empty or cut short.`);
  const header = first;
  const names = namesOf(header);
  const named = names.findLastIndex(Boolean) + 1;
  // Files that were joined together repeat their header.
  const isHeader = ({ number, cells }: Line): boolean =>
    number === header.number ||
    (named > 1 &&
      isBlank(cells.slice(names.length)) &&
      names.every((each, index) => each === (cells[index]?.trim() ?? "")));
  const problemOf = (line: Line): string | undefined =>
    isRagged ? line.problem : widthProblem(line, named, names.length);

  // After the last name, and in a sheet before the first, an empty column is only padding.
  const margin = isRagged ? Math.max(names.findIndex(Boolean), 0) : 0;
  const used = new Set([...names.slice(0, named).keys()].slice(margin));
  const remarks = hasTitle
    ? [`Took line ${header.number} as the header, and left out what is above it.`]
    : [];
  let [total, headers] = [0, 0];
  let gap: number | undefined;
  for await (const line of lines()) {
    if (line.afterBlank && line.number > header.number) gap ??= line.number;
    if (isHeader(line)) headers++;
    else total++;
    for (const [index, cell] of line.cells.entries()) {
      if ((isRagged || index < names.length) && cell.trim()) used.add(index);
    }
  }
  const indexes = [...used].sort((a, b) => a - b);
  const columns = columnsOf(name, header, indexes);
  if (headers > 1) remarks.push(`Left out ${plural(headers - 1, "repeat")} of the header.`);
  if (gap) remarks.push(`Left out blank rows, the first of them above line ${gap}.`);
  const unnamed = indexes.filter((index) => index >= named).length;
  if (unnamed > 0) {
    remarks.push(
      `Line ${header.number} leaves ${plural(unnamed, "column")} without a name. ` +
        "If it is not the header, give --header-line.",
    );
  }

  const toRow = (line: Line): Row => {
    const { number, cells, typed } = line;
    const problem = problemOf(line);
    return {
      line: number,
      value: Object.fromEntries(columns.map(([column, index]) => [column, cells[index] ?? ""])),
      ...(typed && { typed: new Map(columns.map(([column, index]) => [column, typed[index]])) }),
      ...(problem && { problem }),
    };
  };
  return {
    total,
    fields: columns.map(([column]) => column),
    isTable: true,
    remarks,
    async *read() {
      for await (const line of lines()) if (!isHeader(line)) yield toRow(line);
    },
  };
}
