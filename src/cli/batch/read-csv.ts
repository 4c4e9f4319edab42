import { pipeline, Readable } from "node:stream";
import { type CsvError, parse } from "csv-parse";
import { parse as parseAll } from "csv-parse/sync";
import { ignore } from "../../core/promises.js";
import { findLayout } from "./layout.js";
import { type Hints, LINE_BREAK, LONGEST_ROW, type Rows, refusal, rowTooLong } from "./rows.js";
import { type Dialect, dialect, heightOf } from "./sample.js";
import { isBlank, isSpaced, type Line, readTable } from "./table.js";
import type { TextFile } from "./text-file.js";

const UNCLOSED = 'Look for a quote that is never closed. Inside quotes, write " as "".';

/** In a file with one kind of line break, that kind only tells which system saved it. */
function hasOneKindOfBreak(file: TextFile): boolean {
  const kinds = new Set<string>();
  for (const piece of file.pieces())
    for (const [kind] of piece.matchAll(LINE_BREAK)) kinds.add(kind);
  return kinds.size <= 1;
}

function* textFrom(file: TextFile, line: number, unify: boolean): Generator<string> {
  let toSkip = line - 1;
  for (const piece of file.pieces()) {
    const lines = toSkip > 0 ? piece.split(/(?<=\n|\r(?!\n))/) : [piece];
    while (toSkip > 0 && /[\r\n]$/.test(lines.shift() ?? "")) toSkip--;
    yield unify ? lines.join("").replace(/\r\n?/g, "\n") : lines.join("");
  }
}

/** Stray quotes are let through, as in `5" disk`, but not one that swallows the rows after it. */
function swallowsRows(cells: string[], raw: string, options: Dialect): boolean {
  if (!cells.some((cell) => cell.startsWith('"') && /[\r\n]/.test(cell))) return false;
  try {
    parseAll(raw, options);
    return false;
  } catch (error) {
    return (error as CsvError).code === "CSV_INVALID_CLOSING_QUOTE";
  }
}

async function* linesOf(
  name: string,
  text: Iterable<string>,
  firstLine: number,
  options: Dialect,
): AsyncGenerator<Line> {
  let next = firstLine;
  let wasBlank = false;
  const unclosed = () => refusal(`${name}:${next}: This row does not end. ${UNCLOSED}`);
  const onRecord = ({ record: cells, raw }: { record: string[]; raw: string }): Line | null => {
    if (swallowsRows(cells, raw, options)) throw unclosed();
    const number = next;
    next += heightOf(cells);
    const afterBlank = wasBlank;
    wasBlank = isBlank(cells);
    return wasBlank ? null : { number, cells, afterBlank };
  };
  const parser = parse({
    ...options,
    relax_quotes: true,
    max_record_size: LONGEST_ROW,
    raw: true,
    on_record: onRecord as never,
  });
  try {
    yield* pipeline(Readable.from(text), parser, ignore);
  } catch (error) {
    const { code } = error as CsvError;
    if (code === "CSV_MAX_RECORD_SIZE") throw rowTooLong(name, next, UNCLOSED);
    throw code === "CSV_QUOTE_NOT_CLOSED" ? unclosed() : error;
  }
}

/** Reads CSV or TSV as people save it. */
export async function readCsv(file: TextFile, hints: Hints): Promise<Rows> {
  const { name } = file;
  const { delimiter, header, hasTitle, rival } = findLayout(file, hints);
  const options = dialect(delimiter, header !== undefined && isSpaced(header));
  const firstLine = header?.number ?? hints.headerLine ?? 1;
  const unify = hasOneKindOfBreak(file);
  const lines = () => linesOf(name, textFrom(file, firstLine, unify), firstLine, options);
  const rows = await readTable({ name, lines, hasTitle, isRagged: false });
  if (rival !== undefined) {
    const taken = delimiter === undefined ? "as one column" : `by ${JSON.stringify(delimiter)}`;
    rows.remarks.push(
      `Read ${taken}. If ${JSON.stringify(rival)} separates its cells, give --delimiter.`,
    );
  }
  return { ...rows, delimiter };
}
