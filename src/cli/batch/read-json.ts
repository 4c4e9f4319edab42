import { messageOf } from "../../core/errors.js";
import { isPlainObject } from "../../core/plain.js";
import { isJsonText, roundedNumberIn } from "../chain/values.js";
import { LINE_BREAK, LONGEST_ROW, type Row, type Rows, refusal, rowTooLong } from "./rows.js";
import type { TextFile } from "./text-file.js";

type Item = [line: number, text: string];

const SHAPES = "A batch takes an array, or JSON Lines, with one whole value on each line.";
const UNWRAP = "To take an array out of it: jq .KEY";
/** Keys that differ on every line are data, and must not make memory grow. */
const MOST_FIELDS = 1000;

function toRow([line, text]: Item): Row {
  try {
    const value: unknown = JSON.parse(text);
    const rounded = roundedNumberIn(text);
    if (rounded === undefined) return { line, value };
    return { line, value, problem: `The number ${rounded} would lose digits. Put it in quotes.` };
  } catch (error) {
    return { line, value: text, problem: `It is not JSON (${messageOf(error)}).` };
  }
}

function* linesOf(file: TextFile): Generator<Item> {
  let number = 1;
  let rest = "";
  for (const piece of file.pieces()) {
    const lines = (rest + piece).split(LINE_BREAK);
    if ((lines[0] as string).length > LONGEST_ROW) throw rowTooLong(file.name, number, SHAPES);
    rest = lines.pop() as string;
    for (const line of lines) yield [number++, line];
  }
  yield [number, rest];
}

/** Cuts an array into the text of its items, so that it is never in memory as a whole. */
function* itemsOf(file: TextFile): Generator<Item> {
  let [line, firstLine, depth, item] = [1, 1, 0, ""];
  let place: "outside" | "string" | "escape" | "end" = "outside";
  for (const piece of file.pieces()) {
    for (const [token] of piece.matchAll(/\r\n|[^"\\[\]{},\r\n]+|./gs)) {
      const isBreak = token[0] === "\r" || token[0] === "\n";
      if (isBreak) line++;
      if (item === "" && token.trim() === "") continue;
      if (item === "") firstLine = line;
      if (place === "end" || (isBreak && place !== "outside")) {
        const fault = place === "end" ? "There is more after the array" : "A quote is never closed";
        throw refusal(`${file.name}:${firstLine}: ${fault}. ${SHAPES}`);
      }
      if (place === "escape") place = "string";
      else if (token === '"') place = place === "string" ? "outside" : "string";
      else if (place === "string") place = token === "\\" ? "escape" : place;
      else if (token === "[" || token === "{") {
        if (depth++ === 0) continue;
      } else if (depth === 1 && (token === "," || token === "]")) {
        yield [firstLine, item];
        item = "";
        if (token === "]") place = "end";
        continue;
      } else if (token === "]" || token === "}") depth--;
      item += token;
      if (item.length > LONGEST_ROW) throw rowTooLong(file.name, firstLine, SHAPES);
    }
  }
  if (place !== "end") throw refusal(`${file.name} is cut short: its array is never closed.`);
}

/** Whether the file is one array, and not lines of which the first is an array. */
function isArray({ name, start, isLong }: TextFile): boolean {
  const [first = "", ...others] = start.trim().split(LINE_BREAK);
  if (!first.startsWith("[")) return false;
  const saysLines = /\.(jsonl|ndjson)$/i.test(name);
  if (isJsonText(first)) return others.length === 0 && !isLong && !saysLines;
  // A line that ends as an array's would, or else a damaged line above a sound one.
  return /[[{,]\s*$/.test(first) || !isJsonText(others[0] ?? "");
}

export function isJson({ name, start }: TextFile): boolean {
  if (/\.(jsonl?|ndjson)$/i.test(name)) return true;
  return (
    /^\s*(\[\s*)?\{\s*"|^\s*\[\s*[\r\n]/.test(start) || (/^\s*\[/.test(start) && isJsonText(start))
  );
}

/** Reads JSON Lines, or one JSON array. */
export async function readJson(file: TextFile): Promise<Rows> {
  const isOneOverLines = /^\s*\{.*[\r\n]\s*\S/.test(file.start) && isJsonText(file.start);
  if (isOneOverLines || /^\s*\{\s*("[^"\r\n]*"\s*:\s*\[\s*)?[\r\n]/.test(file.start)) {
    throw refusal(`${file.name} has an object over several lines. ${SHAPES} ${UNWRAP}`);
  }
  if (/^\s*(\/\/|#).*\s+[[{]\s*[\r\n]/.test(file.start)) {
    throw refusal(`${file.name} starts with a comment, and JSON has none. Remove it.`);
  }
  const split = isArray(file) ? itemsOf : linesOf;
  async function* read(): AsyncGenerator<Row> {
    for (const [line, text] of split(file)) if (text.trim()) yield toRow([line, text.trim()]);
  }
  const fields = new Set<string>();
  let total = 0;
  for await (const { value } of read()) {
    total++;
    if (!isPlainObject(value) || fields.size >= MOST_FIELDS) continue;
    for (const key of Object.keys(value)) fields.add(key);
  }
  const isOneObject = total === 1 && split === linesOf && /\.json$/i.test(file.name);
  const remarks = isOneObject ? [`Read the whole file as one row. ${UNWRAP}`] : [];
  return { total, fields: [...fields], isTable: false, remarks, read };
}
