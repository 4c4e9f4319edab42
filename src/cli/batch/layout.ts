import { parse } from "csv-parse/sync";
import { fold } from "../../flowfile/suggest.js";
import { refusal } from "./snapshot.js";

/** How a table is laid out in its file. */
export interface Layout {
  delimiter: string;
  /** Counts from 1. */
  headerLine: number;
  /** A space after a delimiter is part of it, and not of the next cell. */
  spaced: boolean;
}

export interface LayoutHints {
  delimiter?: string;
  headerLine?: number;
  column?: string;
}

/** The delimiter of a file with one column, where a comma is just a comma. */
const NO_DELIMITER = "\0";
const SAMPLE = 500;
/** How far down a header is looked for. */
const LONGEST_TITLE = 20;

interface Line {
  number: number;
  cells: string[];
  /** The cells that are not empty. */
  filled: string[];
  beforeBlank: boolean;
}

/** One way to read the file. */
interface Candidate {
  delimiter: string;
  above: Line[];
  header: Line;
  rows: Line[];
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

function linesOf(sample: string, delimiter: string): Line[] {
  const lenient = { relax_quotes: true, relax_column_count: true, skip_records_with_error: true };
  // A space before an opening quote would hide it.
  const text = sample.replaceAll(`${delimiter} "`, `${delimiter}" `);
  const records: string[][] = parse(text, { ...lenient, delimiter, to: SAMPLE });
  let next = 1;
  const lines = records.map((cells, index): Line => {
    const number = next;
    next += heightOf(cells);
    const filled = cells.filter((cell) => cell.trim() !== "");
    return { number, cells, filled, beforeBlank: isBlank(records[index + 1] ?? ["end"]) };
  });
  return lines.filter(({ filled }) => filled.length > 0);
}

function commonest(counts: readonly number[]): number {
  const votes = new Map<number, number>();
  for (const count of counts) votes.set(count, (votes.get(count) ?? 0) + 1);
  return [...votes].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0]?.[0] ?? 0;
}

function names({ cells }: Line, column: string | undefined): boolean {
  return column !== undefined && cells.some((cell) => fold(cell) === fold(column));
}

/** Every delimiter is followed by a space, as in prose. */
function isSpaced({ cells }: Line): boolean {
  return cells.length > 1 && cells.slice(1).every((cell) => cell === "" || cell.startsWith(" "));
}

function isProse(line: Line): boolean {
  return line.cells.length === 1 ? /\S\s+\S/.test(line.cells.join()) : isSpaced(line);
}

/** Each cell is a word or a few. */
function looksLikeHeader(line: Line | undefined): boolean {
  return (
    line?.filled.every((cell) => /^\s*\p{L}[\p{L}\d_]*( [\p{L}\d_]+){0,2}\s*$/u.test(cell)) ?? false
  );
}

/** It has a date, a comment sign, or a label with its value. */
function looksLikeNote({ filled }: Line): boolean {
  if (filled.every((cell) => cell.trim().endsWith(":"))) return false;
  return filled.some((cell) => /\d[-/.:]\d|:\s*$|^\s*# /.test(cell));
}

/** The first line that is about as wide as the table, and is not a note on it. */
function findHeader(lines: Line[], column: string | undefined): Line | undefined {
  const top = lines.slice(0, LONGEST_TITLE);
  const width = commonest(lines.map(({ cells }) => cells.length));
  const used = commonest(lines.map(({ filled }) => filled.length));
  const hasWider = width > 1 && top.some(({ filled }) => filled.length > 1);
  // A spreadsheet pads a title with empty cells, so only those with text count.
  const wide = top.filter(({ cells, filled }) =>
    hasWider && filled.length === 1 && filled[0] === cells[0]
      ? false
      : filled.length >= Math.min(used - 1, Math.max(used * 0.6, 2)),
  );
  const isTitle = (line: Line, index: number): boolean =>
    line.cells.length < Math.min(width, used) ||
    (looksLikeNote(line) && wide.slice(index + 1, index + 6).some(looksLikeHeader));
  const first = wide.find((line, index) => !isTitle(line, index)) ?? wide[0];
  // Below a sound header, a cell that happens to hold the column's name is data.
  const isSound = first && looksLikeHeader(first) && !isProse(first) && !first.beforeBlank;
  return isSound ? first : (wide.find((line) => names(line, column)) ?? first);
}

function candidateFor(sample: string, delimiter: string, hints: LayoutHints): Candidate[] {
  const { headerLine = 1, column } = hints;
  const lines = linesOf(sample, delimiter).filter(({ number }) => number >= headerLine);
  const header = hints.headerLine ? lines[0] : findHeader(lines, column);
  if (!header) return [];
  const above = lines.slice(0, lines.indexOf(header));
  const rows = lines.slice(above.length + 1);
  const fitting = rows.filter(({ cells }) => cells.length === header.cells.length);
  return [{ delimiter, above, header, rows, fit: (fitting.length + 1) / (rows.length + 1) }];
}

/** Another line that could as well be the header, if there is one. */
function rivalOf({ above: [first], header, rows: [next] }: Candidate): Line | undefined {
  if (first) {
    // The "title" may be the header of one column, whose rows happen to have commas.
    const isOneWord = /^[\p{L}\d_]+$/u.test(first.cells[0] as string) && !first.beforeBlank;
    return first.cells.length === 1 && (isOneWord || (isSpaced(header) && !looksLikeHeader(header)))
      ? first
      : undefined;
  }
  // In one column, a word that stands apart from the word below it may be a title.
  const isLoneWord = header.cells.length === 1 && next && !isProse(next) && !next.beforeBlank;
  const isTitle = (isProse(header) || isLoneWord) && header.beforeBlank;
  return isTitle && looksLikeHeader(next) ? next : undefined;
}

function choose(name: string, sample: string, hints: LayoutHints): Candidate | undefined {
  if (hints.delimiter) return candidateFor(sample, hints.delimiter, hints)[0];
  const delimiters = /\.(tsv|tab)$/i.test(name) ? ["\t", ",", ";"] : [",", ";", "\t", "|"];
  const tables = delimiters
    .flatMap((delimiter) => candidateFor(sample, delimiter, hints))
    .filter(({ header }) => header.cells.length > 1)
    .sort((a, b) => b.fit - a.fit || a.header.number - b.header.number);
  const lists = candidateFor(sample, NO_DELIMITER, hints);
  const named = [...tables, ...lists].find(({ header }) => names(header, hints.column));
  if (named) return named;

  const fits = ({ above, header, fit }: Candidate): boolean =>
    above.length === 0 ||
    (fit > 0.8 && header.filled.length > 1) ||
    (fit > 0.5 && looksLikeHeader(header));
  const best = tables.find(fits) ?? lists[0];
  const rival = best && !hints.headerLine && rivalOf(best);
  if (!rival) return best;
  const [first, second] = [best.header.number, rival.number].sort((a, b) => a - b);
  throw refusal(
    `In ${name}, line ${first} may be the header, or a title above a header on line ${second}. ` +
      "Say which with --header-line, or name a --column.",
  );
}

/** Finds the delimiter and the header from the start of a file. Nothing means that it is empty. */
export function findLayout(name: string, start: string, hints: LayoutHints): Layout | undefined {
  if (start.startsWith("```")) throw refusal(`Remove the Markdown fence around ${name}.`);
  // Excel reads a first line such as `sep=;` as the delimiter.
  const declared = /^"?sep=(.)"?\n/i.exec(start);
  const sample = declared ? start.slice(declared[0].length - 1) : start;
  const found = choose(name, sample, { ...hints, delimiter: hints.delimiter ?? declared?.[1] });
  if (!found) return undefined;
  const { delimiter, header } = found;
  return { delimiter, headerLine: header.number, spaced: isSpaced(header) };
}
