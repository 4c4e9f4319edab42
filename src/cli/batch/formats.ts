import { isPlainObject } from "../../core/plain.js";
import { fold } from "../../flowfile/suggest.js";
import type { ErrorJson, Json, StatusName } from "../../server/api-types.js";
import { safeJson, safeText } from "../terminal/text.js";
import type { Input } from "./input.js";

/** What became of a row. */
export interface Outcome {
  /** Null for a row that could not be read, and so has no chain. */
  id: string | null;
  status: StatusName;
  result: Json;
  error: ErrorJson | null;
}

export interface Format {
  header: string;
  /** `row` counts the rows of data from 1, and `value` is the row as it was read. */
  line(row: number, value: unknown, outcome: Outcome): string;
}

const JSON_LINES: Format = {
  header: "",
  line: (row, _, { id, status, result, error }) =>
    `${safeJson({ row, id, status, result, error })}\n`,
};

const FORMULA = /^(\t|\s*[=+\-@＝＋－＠])/;
const NEGATIVE_NUMBER = /^-\d+([.,]\d+)?(e[+-]?\d+)?$/i;

/** In a spreadsheet an agent's reply is its text, without the id, role and parts of a Message. */
function replyAsText(_: string, value: unknown): unknown {
  return isPlainObject(value) && value.role && Array.isArray(value.parts)
    ? (value.text ?? value)
    : value;
}

function cellOf(content: unknown): string {
  const value = replyAsText("", content) ?? "";
  const given = typeof value === "string" ? value : JSON.stringify(value, replyAsText);
  const text = safeText(given);
  const kept = FORMULA.test(text) && !NEGATIVE_NUMBER.test(text) ? `'${text}` : text;
  // Quoted for any delimiter, or a spreadsheet that splits at another would find a formula after it.
  return /[",;\t\n]/.test(kept) ? `"${kept.replaceAll('"', '""')}"` : kept;
}

function table(input: Input, delimiter: string): Format {
  const columns = input.fields.length > 0 ? input.fields : ["input"];
  const taken = new Set(columns.map(fold));
  const unused = (name: string): string => (taken.has(fold(name)) ? unused(`batch_${name}`) : name);
  const join = (cells: unknown[]): string => `${cells.map(cellOf).join(delimiter)}\n`;
  const header = join([...columns, ...["id", "status", "result", "error"].map(unused)]);
  return {
    header: (input.marked ? "\ufeff" : "") + header,
    line(_, value, { id, status, result, error }) {
      const own = new Map(isPlainObject(value) ? Object.entries(value) : [[columns[0], value]]);
      const reason = error && `${error.code}: ${error.message}`;
      return join([...columns.map((column) => own.get(column)), id, status, result, reason]);
    },
  };
}

/** The format that the name of the output file asks for. */
export function formatFor(out: string | undefined, input: Input): Format {
  if (/\.tsv$/i.test(out ?? "")) return table(input, "\t");
  if (/\.csv$/i.test(out ?? "")) return table(input, input.delimiter === ";" ? ";" : ",");
  return JSON_LINES;
}
