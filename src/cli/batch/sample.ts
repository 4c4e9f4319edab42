import { parse } from "csv-parse/sync";
import { commonest, SAMPLE } from "./header.js";
import { LINE_BREAK } from "./rows.js";
import { isBlank, type Line } from "./table.js";

/** The start of a CSV file, cut into cells at one delimiter or at none. */
export interface Sample {
  delimiter: string | undefined;
  lines: Line[];
  /** The number of cells that most lines have, and the share of the lines that do. */
  width: number;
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

/** Every delimiter is followed by a space, as in prose. */
export function isSpaced({ cells }: Line): boolean {
  const others = cells.slice(1).filter((cell) => cell !== "");
  return others.length > 0 && others.every((cell) => cell.startsWith(" "));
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
  const width = commonest(lines.map(({ cells }) => cells.length));
  const fit = lines.filter(({ cells }) => cells.length === width).length / (lines.length || 1);
  return { delimiter, lines, width, fit, isClean: isStrict && fit === 1 };
}
