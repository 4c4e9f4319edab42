import { parse } from "csv-parse/sync";
import { fold } from "../../flowfile/suggest.js";
import { refusal } from "./snapshot.js";

/** How a table is laid out in its file. */
export interface Layout {
  delimiter: string;
  /** Counts from 1. */
  headerLine: number;
  /** Every delimiter is followed by a space, which is then not part of the next cell. */
  spaced: boolean;
}

export interface LayoutHints {
  delimiter?: string;
  headerLine?: number;
  column?: string;
}

/** The delimiter of a file with one column, where a comma is just a comma. */
export const NO_DELIMITER = "\0";

const DELIMITERS = [",", ";", "\t", "|"];
const SAMPLE = 500;
/** How far down a header is looked for. */
const LONGEST_TITLE = 20;

interface Line {
  number: number;
  cells: string[];
  beforeBlank: boolean;
}

interface Candidate {
  delimiter: string;
  lines: Line[];
  header: Line;
  /** The share of the lines from the header on that have as many cells as it has. */
  fit: number;
}

export function isBlank(cells: readonly string[]): boolean {
  return cells.every((cell) => cell.trim() === "");
}

/** How many lines of the file a record takes. */
export function heightOf(cells: readonly string[]): number {
  return cells.reduce((height, cell) => height + cell.split("\n").length - 1, 1);
}

function filled({ cells }: Line): string[] {
  return cells.filter((cell) => cell.trim() !== "");
}

function linesOf(sample: string, delimiter: string): Line[] {
  const lenient = { relax_quotes: true, relax_column_count: true, skip_records_with_error: true };
  // A space before an opening quote would hide it.
  const text = sample.replaceAll(`${delimiter} "`, `${delimiter}" `);
  const records: string[][] = parse(text, { ...lenient, delimiter, to: SAMPLE });
  let next = 1;
  const lines = records.map((cells, index): Line => {
    const number = next;
    next += heightOf(cells);
    return { number, cells, beforeBlank: isBlank(records[index + 1] ?? ["end"]) };
  });
  return lines.filter(({ cells }) => !isBlank(cells));
}

function commonest(counts: readonly number[]): number {
  const votes = new Map<number, number>();
  for (const count of counts) votes.set(count, (votes.get(count) ?? 0) + 1);
  return [...votes].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0]?.[0] ?? 0;
}

/** A title has fewer cells than the table, or a date or a number where a header has names. */
function findHeader(lines: Line[], column: string | undefined): Line | undefined {
  const top = lines.slice(0, LONGEST_TITLE);
  const width = commonest(lines.map(({ cells }) => cells.length));
  const used = commonest(lines.map((line) => filled(line).length));
  // A spreadsheet pads a title with empty cells, but a header's last one may be a name alone.
  const isWide = (line: Line): boolean =>
    width > 1 && filled(line).length === 1 && line.cells[0]?.trim() !== ""
      ? used === 1 && top.every((other) => filled(other).length === 1)
      : filled(line).length >= Math.min(used - 1, Math.max(used * 0.6, 2));
  const wide = top.filter(isWide);
  const named = wide.find(({ cells }) => column && cells.some((c) => fold(c) === fold(column)));
  if (named) return named;
  const [first, second] = wide;
  const isTitle = (line: Line): boolean =>
    line.cells.length < Math.min(width, used) || (line.beforeBlank && looksLikeNote(line));
  return (second && wide.slice(0, -1).find((line) => !isTitle(line))) ?? first;
}

function looksLikeNote(line: Line): boolean {
  return filled(line).some((cell) => /\d[-/.:]\d|:\s*$|^\s*#/.test(cell));
}

function candidateFor(sample: string, delimiter: string, hints: LayoutHints): Candidate[] {
  const { headerLine = 1, column } = hints;
  const lines = linesOf(sample, delimiter).filter(({ number }) => number >= headerLine);
  const header = hints.headerLine ? lines[0] : findHeader(lines, column);
  if (!header) return [];
  const table = lines.slice(lines.indexOf(header));
  const fitting = table.filter(({ cells }) => cells.length === header.cells.length);
  return [{ delimiter, lines, header, fit: fitting.length / table.length }];
}

function hasColumn({ header }: Candidate, column: string | undefined): boolean {
  return column !== undefined && header.cells.some((cell) => fold(cell) === fold(column));
}

/** Whether the lines above the header could be the start of a list with one column. */
function mayBeOneColumn({ lines, header }: Candidate): boolean {
  const [first] = lines as [Line];
  if (first === header || first.cells.length > 1) return false;
  const isSentence = header.cells.slice(1).every((cell) => cell.startsWith(" "));
  return isSentence || (/^\S+$/.test(first.cells[0] as string) && !first.beforeBlank);
}

function choose(name: string, sample: string, hints: LayoutHints): Candidate | undefined {
  if (hints.delimiter) return candidateFor(sample, hints.delimiter, hints)[0];
  const delimiters = /\.(tsv|tab)$/i.test(name) ? ["\t", ",", ";"] : DELIMITERS;
  const tables = delimiters
    .flatMap((delimiter) => candidateFor(sample, delimiter, hints))
    .filter(({ header }) => header.cells.length > 1)
    .sort((a, b) => a.header.number - b.header.number);
  const fitting = tables.toSorted((a, b) => b.fit - a.fit);
  const [list] = candidateFor(sample, NO_DELIMITER, hints);
  const named = [...fitting, ...(list ? [list] : [])].find((c) => hasColumn(c, hints.column));
  if (named) return named;

  const onTop = ({ lines, header }: Candidate): boolean => lines[0] === header;
  const table = fitting.find((each) => onTop(each) || each.fit > 0.8);
  const best = table ?? list;
  if (!best || hints.headerLine) return best;
  const [first, second] = best.lines as [Line, Line?];
  const mayBeTitle = first.beforeBlank && second && /\S\s+\S/.test(first.cells[0] as string);
  if (table ? !mayBeOneColumn(table) : !mayBeTitle) return best;
  const other = table?.header ?? (second as Line);
  throw refusal(
    `In ${name}, line ${first.number} may be the header of a single column, or a title above a ` +
      `header on line ${other.number}. Say which with --header-line, or name a --column.`,
  );
}

/** Finds the delimiter and the header from the start of a file. Nothing means that it is empty. */
export function findLayout(name: string, start: string, hints: LayoutHints): Layout | undefined {
  // Excel reads a first line such as `sep=;` as the delimiter.
  const declared = /^"?sep=(.)"?\n/i.exec(start);
  const sample = declared ? start.slice(declared[0].length - 1) : start;
  const found = choose(name, sample, { ...hints, delimiter: hints.delimiter ?? declared?.[1] });
  if (!found) return undefined;
  const { delimiter, lines, header } = found;
  const spaced = lines
    .slice(lines.indexOf(header))
    .every(({ cells }) => cells.slice(1).every((cell) => cell === "" || cell.startsWith(" ")));
  return { delimiter, headerLine: header.number, spaced: spaced && header.cells.length > 1 };
}
