import { isPlainObject } from "../../core/plain.js";
import { fold, suggest } from "../../flowfile/suggest.js";
import type { LayoutHints } from "./layout.js";
import { readLines } from "./read-lines.js";
import { readTable } from "./read-table.js";
import type { Rows } from "./rows.js";
import { refusal, Snapshot } from "./snapshot.js";

/** An input file that has been read through once, and found sound. */
export interface Input extends Rows {
  name: string;
  total: number;
  /** A table's columns, or the fields that occur in JSON Lines. */
  fields: readonly string[];
  /** Whether a spreadsheet would need a byte-order mark to read the like of it. */
  marked: boolean;
  close(): Promise<void>;
}

const SAMPLE = 262_144;
/** Keys that differ on every line are data, and must not make memory grow. */
const MOST_FIELDS = 1000;

async function startOf(file: Snapshot): Promise<string> {
  let start = "";
  for await (const piece of file.text()) {
    start += piece;
    if (start.length >= SAMPLE) break;
  }
  return start;
}

/** Opens CSV, TSV or JSON Lines. What spoils the whole file is refused here, before any row runs. */
export async function openInput(
  path: string,
  hints: LayoutHints & { encoding?: string },
): Promise<Input> {
  const file = await Snapshot.of(path, hints.encoding);
  try {
    const start = await startOf(file);
    const isJson = /\.(jsonl?|ndjson)$/i.test(path) || /^\s*\{\s*"/.test(start);
    const rows = isJson ? readLines(file, start) : await readTable(file, start, hints);
    const fields = new Set(rows.columns);
    let total = 0;
    for await (const { value } of rows.read()) {
      total++;
      if (!isJson || !isPlainObject(value) || fields.size >= MOST_FIELDS) continue;
      for (const key of Object.keys(value)) fields.add(key);
    }
    const { column } = hints;
    const found = column === undefined || [...fields].some((each) => fold(each) === fold(column));
    if (!found && (total > 0 || !isJson)) {
      throw refusal(`${path} has no column "${column}". ${suggest(column, [...fields])}`);
    }
    const close = () => file.close();
    return { ...rows, name: path, total, fields: [...fields], marked: file.marked, close };
  } catch (error) {
    await file.close();
    throw error;
  }
}
