import { dateToSerial, format as formatAs, getFormatInfo } from "numfmt";
import type { TypedCell } from "../rows.js";
import { childOf, type Element } from "./archive.js";

/** What the cells of a workbook refer to. */
export interface Shared {
  strings: string[];
  /** The format code of each style. */
  formats: string[];
  /** Days to add to a date, in a workbook that counts from 1904. */
  dateShift: number;
}

interface Cell {
  text: string;
  typed?: TypedCell;
}

const SECONDS_A_DAY = 86_400;

/** The text of a string, whose parts may each have their own font. Phonetic guides are left out. */
export function textOf(string: Element | undefined): string {
  const parts = string?.children.map((part) => (part.name === "r" ? childOf(part, "t") : part));
  return unescaped(parts?.map((part) => (part?.name === "t" ? part.text : "")).join("") ?? "");
}

function unescaped(text: string): string {
  const character = (_: string, hex: string): string => String.fromCharCode(Number(`0x${hex}`));
  return text.replace(/_x([\dA-Fa-f]{4})_/g, character).replaceAll("\r\n", "\n");
}

/** A moment as a spreadsheet's date, which shows its time only if it has one. */
export function dateCell(serial: number): Cell & { typed: TypedCell } {
  const hasTime = Math.round(serial * SECONDS_A_DAY) % SECONDS_A_DAY !== 0;
  const text = formatAs(hasTime ? "yyyy-mm-dd\\Thh:mm:ss" : "yyyy-mm-dd", serial);
  const format = hasTime ? "yyyy-mm-dd hh:mm:ss" : "yyyy-mm-dd";
  return { text, typed: { value: serial, format, date: new Date(hasTime ? `${text}Z` : text) } };
}

function numberCell(stored: string, format: string, dateShift: number): Cell {
  const value = Number(stored);
  if (!Number.isFinite(value)) return { text: stored };
  const { type } = getFormatInfo(format);
  if (type === "date" || type === "datetime") return dateCell(value + dateShift);
  const typed = { value, format };
  if (type === "time") {
    // Only an elapsed time, as in [h]:mm, goes past a day.
    if (value >= 1 && !/\[[hms]+\]/i.test(format)) return dateCell(value + dateShift);
    return { text: formatAs("[hh]:mm:ss", value), typed };
  }
  // An id or a postcode gets its leading zeros from a format such as 00000 or "A-"0000.
  const isPadded = /^[^#?.,%]*00[^#?.,%]*$/.test(format.split(";")[0] as string);
  if (isPadded && Number.isInteger(value)) return { text: formatAs(format, value).trim(), typed };
  // More digits than a spreadsheet's number holds would be lost in a workbook of results.
  if (/^-?\d{16,}$/.test(stored)) return { text: stored };
  // A spreadsheet shows 15 digits, and the rest is noise from its arithmetic.
  const shown = Number(value.toPrecision(15));
  return { text: Math.abs(shown) < 1e15 ? String(shown) : shown.toExponential(), typed };
}

/** A cell as text that means the same in any country. Nothing, for a formula without a result. */
export function readCell(cell: Element, { strings, formats, dateShift }: Shared): Cell | undefined {
  const { t: type, s: style = 0 } = cell.attributes;
  const value = childOf(cell, "v");
  const stored = value?.text ?? "";
  if (type === "inlineStr") return { text: textOf(childOf(cell, "is")) };
  if (stored === "")
    return childOf(cell, "f") && !(value && type === "str") ? undefined : { text: "" };
  switch (type) {
    case "s":
      return { text: strings[Number(stored)] ?? "" };
    case "str":
    case "e":
      return { text: unescaped(stored) };
    case "b": {
      const isTrue = stored === "1" || stored === "true";
      return { text: isTrue ? "TRUE" : "FALSE", typed: { value: isTrue } };
    }
    case "d": {
      const parts = /^\d{4}-[\d:T-]+/.exec(stored)?.[0].split(/\D/).map(Number);
      return parts ? dateCell(dateToSerial(parts) as number) : { text: stored };
    }
    default:
      return numberCell(stored, formats[Number(style)] ?? "General", dateShift);
  }
}
