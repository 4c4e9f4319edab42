import { pipeline, Readable } from "node:stream";
import { type CsvError, parse } from "csv-parse";
import { parse as parseAll } from "csv-parse/sync";
import { ignore } from "../../core/promises.js";
import { fold } from "../../flowfile/suggest.js";
import { plural } from "../terminal/text.js";
import { findLayout, heightOf, isBlank, type Layout, type LayoutHints } from "./layout.js";
import { LONGEST_ROW, type Row, type Rows, rowTooLong } from "./rows.js";
import { refusal, type Snapshot } from "./snapshot.js";

interface Cells {
  line: number;
  cells: string[];
}

const UNCLOSED = 'Look for a quote that is never closed. Inside quotes, write " as "".';

async function* fromLine(pieces: AsyncIterable<string>, line: number): AsyncGenerator<string> {
  let toSkip = line - 1;
  for await (const piece of pieces) {
    const lines = toSkip > 0 ? piece.split("\n") : [piece];
    const skipped = Math.min(toSkip, lines.length - 1);
    toSkip -= skipped;
    if (toSkip === 0) yield lines.slice(skipped).join("\n");
  }
}

/** Stray quotes are let through, as in `5" disk`, but not one that swallows the rows after it. */
function swallowsRows(cells: string[], raw: string, delimiter: string): boolean {
  if (!cells.some((cell) => cell.startsWith('"') && cell.includes("\n"))) return false;
  try {
    parseAll(raw, { delimiter });
    return false;
  } catch (error) {
    return (error as CsvError).code === "CSV_INVALID_CLOSING_QUOTE";
  }
}

async function* recordsOf(file: Snapshot, layout: Layout): AsyncGenerator<Cells> {
  const { delimiter, headerLine, spaced } = layout;
  let next = headerLine;
  const unclosed = () => refusal(`${file.name}:${next}: This row does not end. ${UNCLOSED}`);
  const onRecord = ({ record: cells, raw }: { record: string[]; raw: string }): Cells | null => {
    if (swallowsRows(cells, raw, delimiter)) throw unclosed();
    const line = next;
    next += heightOf(cells);
    return isBlank(cells) ? null : { line, cells };
  };
  const parser = parse({
    delimiter: spaced ? [`${delimiter} `, delimiter] : delimiter,
    record_delimiter: "\n",
    relax_quotes: true,
    relax_column_count: true,
    max_record_size: LONGEST_ROW,
    raw: true,
    on_record: onRecord as never,
  });
  try {
    yield* pipeline(Readable.from(fromLine(file.text(), headerLine)), parser, ignore);
  } catch (error) {
    const { code } = error as CsvError;
    if (code === "CSV_MAX_RECORD_SIZE") throw rowTooLong(file.name, next, UNCLOSED);
    throw code === "CSV_QUOTE_NOT_CLOSED" ? unclosed() : error;
  }
}

/** A column without a name is called by its number, unless it only pads the end of the line. */
function columnsOf(name: string, { line, cells }: Cells): string[] {
  const given = cells.map((cell) => cell.replaceAll("\ufeff", "").trim());
  const named = given.slice(0, given.findLastIndex(Boolean) + 1);
  const columns = named.map((column, index) => column || `column_${index + 1}`);
  const seen = new Map<string, number>();
  for (const [index, column] of columns.entries()) {
    const twin = seen.get(fold(column));
    if (twin !== undefined) {
      throw refusal(
        `${name}:${line}: Columns ${twin + 1} and ${index + 1} are both called "${column}". ` +
          "Rename one, or give --header-line if this line is not the header.",
      );
    }
    seen.set(fold(column), index);
  }
  return columns;
}

function toRow(columns: readonly string[], { line, cells }: Cells): Row {
  const value = Object.fromEntries(columns.map((column, index) => [column, cells[index] ?? ""]));
  const tooMany = !isBlank(cells.slice(columns.length));
  if (!tooMany && cells.length >= columns.length) return { line, value };
  const advice = tooMany
    ? "Put text that contains the delimiter in quotes."
    : "Add a delimiter for each empty cell.";
  const problem = `It has ${plural(cells.length, "cell")}, but the header has ${columns.length}. ${advice}`;
  return { line, value, problem };
}

/** Reads CSV or TSV as people save it. `start` is the beginning of its text. */
export async function readTable(file: Snapshot, start: string, hints: LayoutHints): Promise<Rows> {
  const layout = findLayout(file.name, start, hints);
  const records = layout && recordsOf(file, layout);
  const header: Cells | undefined = (await records?.next())?.value;
  await records?.return(undefined);
  if (!layout || !header) throw refusal(`${file.name} has no header. It is empty or cut short.`);
  const columns = columnsOf(file.name, header);
  const above = start.split("\n", layout.headerLine - 1).join("");

  return {
    columns,
    delimiter: layout.delimiter,
    remark: /[^\s,;|]/.test(above)
      ? `Took line ${header.line} as the header, and left out what is above it.`
      : undefined,
    async *read() {
      for await (const record of recordsOf(file, layout)) {
        // Files that were joined together repeat their header.
        const repeats =
          columns.length > 1 && columns.every((c, i) => c === record.cells[i]?.trim());
        if (record.line !== header.line && !repeats) yield toRow(columns, record);
      }
    },
  };
}
