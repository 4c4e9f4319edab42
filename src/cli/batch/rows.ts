import { FlowError } from "../../core/errors.js";

/** In bytes for CSV, and otherwise in characters. */
export const LONGEST_ROW = 1024 ** 2;
export const LINE_BREAK = /\r\n?|\n/g;

/** What a workbook's cell holds, where that is not text. */
export interface TypedCell {
  /** A date is its serial number, counted from 1900. */
  value: number | boolean;
  /** The spreadsheet's code for showing it. */
  format?: string;
  /** Set for a day, with or without a time, which is taken as UTC. */
  date?: Date;
}

export interface Row {
  /** Where it starts in the file, or its number in the sheet. */
  line: number;
  /** A table's cells by column, as text, or a JSON value. */
  value: unknown;
  /** By column. */
  typed?: ReadonlyMap<string, TypedCell | undefined>;
  /** Why it cannot be given to the flow. Such a row fails alone. */
  problem?: string;
}

/** A file of rows that has been read through once, and can be read any number of times more. */
export interface Rows {
  total: number;
  /** A table's columns as written, or the keys that occur in JSON. */
  fields: readonly string[];
  /** Each row has a cell of text for each field. */
  isTable: boolean;
  delimiter?: string;
  sheet?: string;
  /** What was left out or taken for granted, for the user to know. */
  remarks: string[];
  read(): AsyncIterable<Row>;
}

/** What the user has said about the input. */
export interface Hints {
  column?: string;
  delimiter?: string;
  headerLine?: number;
  encoding?: string;
  sheet?: string;
}

export function refusal(message: string): FlowError {
  return new FlowError("INVALID_INPUT", message);
}

export function rowTooLong(name: string, line: number, advice: string): FlowError {
  const message = `${name}:${line}: This row is over the limit of 1 MiB. ${advice}`;
  return new FlowError("LIMIT_EXCEEDED", message);
}
