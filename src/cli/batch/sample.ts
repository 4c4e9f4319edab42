import { parse } from "csv-parse/sync";
import { SAMPLE } from "./header.js";
import { LINE_BREAK } from "./rows.js";
import { isBlank, isSpaced, type Line } from "./table.js";

/** The start of a CSV file, cut into cells at one delimiter or at none. */
export interface Sample {
  delimiter: string | undefined;
  lines: Line[];
  /** The number of cells that most lines have. */
  width: number;
  /** The share of the lines that the delimiter cuts alike. One that reads as prose counts half. */
  fit: number;
  /** Every quote is in its place, and all lines have as many cells. */
  isClean: boolean;
}

export interface Dialect {
  delimiter: Buffer[];
  record_delimiter: string[];
  relax_column_count: true;
}

/** Options for csv-parse. When `spaced`, a space after the delimiter is part of it. */
export function dialect(delimiter: string | undefined, spaced: boolean): Dialect {
  // UTF-8 never has the byte 0xff.
  const plain = delimiter === undefined ? Buffer.of(0xff) : Buffer.from(delimiter);
  return {
    delimiter: spaced ? [Buffer.from(`${delimiter} `), plain] : [plain],
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
  };
}

/** How many lines of the file a record takes. */
export function heightOf(cells: readonly string[]): number {
  return cells.reduce((height, cell) => height + (cell.match(LINE_BREAK)?.length ?? 0), 1);
}

function commonest(counts: readonly number[]): number {
  const votes = new Map<number, number>();
  for (const count of counts) votes.set(count, (votes.get(count) ?? 0) + 1);
  return [...votes].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0]?.[0] ?? 0;
}

/** When `isCut`, the text may end in the middle of a record. */
export function sampleOf(text: string, isCut: boolean, delimiter: string | undefined): Sample {
  const options = { ...dialect(delimiter, false), skip_records_with_error: true, to: SAMPLE };
  let isStrict = true;
  let records: string[][] = parse(text, {
    ...options,
    on_skip(error): undefined {
      isStrict &&= isCut && error?.code === "CSV_QUOTE_NOT_CLOSED";
    },
  });
  if (!isStrict) {
    // A space before an opening quote would hide it, so outside quoted cells the two change places.
    const mended = text.replace(/(?<=^|[,;|\t\r\n])( ?)"([^"]*(?:""[^"]*)*")/g, '"$1$2');
    records = parse(mended, { ...options, relax_quotes: true });
  }
  if (isCut && records.length > 1) records.pop();
  let next = 1;
  const lines = records.flatMap((cells, index): Line[] => {
    const number = next;
    next += heightOf(cells);
    return isBlank(cells) ? [] : [{ number, cells, afterBlank: isBlank(records[index - 1] ?? []) }];
  });
  const widths = lines.map(({ cells }) => cells.length);
  const cut = commonest(widths.filter((width) => width > 1));
  const alike = lines.filter(({ cells }) => cells.length === cut);
  const fit = (alike.length - alike.filter(isSpaced).length / 2) / (lines.length || 1);
  const isClean = isStrict && new Set(widths).size === 1;
  return { delimiter, lines, width: commonest(widths), fit, isClean };
}
