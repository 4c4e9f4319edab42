import { FlowError } from "../../core/errors.js";

/** In bytes, or for JSON Lines in characters. */
export const LONGEST_ROW = 1024 ** 2;

export interface Row {
  /** Where it starts in the file. */
  line: number;
  /** A table's cells by column, or the value on a line of JSON. */
  value: unknown;
  /** Why it cannot be given to the flow. Such a row fails alone. */
  problem?: string;
}

/** A file of rows, which can be read any number of times. */
export interface Rows {
  /** A table's columns, as written. Absent for JSON Lines, where each line has its own. */
  columns?: readonly string[];
  delimiter?: string;
  /** What was left out, for the user to know. */
  remark?: string;
  read(): AsyncIterable<Row>;
}

export function rowTooLong(name: string, line: number, advice: string): FlowError {
  const message = `${name}:${line}: This row is over the limit of 1 MiB. ${advice}`;
  return new FlowError("LIMIT_EXCEEDED", message);
}
