import { getFormatFromId, isValidFormat } from "numfmt";
import { quoteAll } from "../../../core/errors.js";
import { fold, suggest } from "../../../core/spelling.js";
import { findHeader, SAMPLE } from "../header.js";
import { type Hints, LONGEST_ROW, type Rows, refusal, rowTooLong } from "../rows.js";
import type { Snapshot } from "../snapshot.js";
import { isBlank, type Line, readTable } from "../table.js";
import { Archive, type Element } from "./archive.js";
import { readCell, type Shared, textOf } from "./cell.js";

interface Sheet {
  name: string;
  isHidden: boolean;
  /** Its rows that are not blank, from the one with the number `first` on. */
  lines(first?: number): AsyncGenerator<Line>;
}

const DAYS_FROM_1900_TO_1904 = 1462;
const UNCALCULATED =
  "is a formula that was never calculated. Open the workbook in a spreadsheet, and save it.";

async function formatsIn(archive: Archive, path: string): Promise<string[]> {
  const codes = new Map<string | undefined, string | undefined>();
  const ids: string[] = [];
  for await (const { name, children } of archive.elements(path, "numFmts", "cellXfs")) {
    for (const { attributes } of children) {
      if (name === "numFmts") codes.set(attributes.numFmtId, attributes.formatCode);
      else ids.push(attributes.numFmtId ?? "0");
    }
  }
  const formats = ids.map((id) => codes.get(id) ?? getFormatFromId(Number(id)));
  return formats.map((format) => (format && isValidFormat(format) ? format : "General"));
}

/** `AB12` is in the column with the index 27. */
function columnOf(address: string | undefined): number | undefined {
  const letters = /^[A-Z]{1,3}(?=\d)/.exec(address ?? "")?.[0];
  return letters
    ? [...letters].reduce((sum, c) => sum * 26 + c.charCodeAt(0) - 64, 0) - 1
    : undefined;
}

function lineOf(row: Element, number: number, shared: Shared): Line {
  const line = { number, cells: [], typed: [] } as Line & Required<Pick<Line, "typed">>;
  let index = -1;
  for (const element of row.children.filter(({ name }) => name === "c")) {
    const { r: address } = element.attributes;
    index = columnOf(address) ?? index + 1;
    const cell = readCell(element, shared);
    if (!cell) line.problem ??= `Cell ${address ?? index + 1} ${UNCALCULATED}`;
    if (!cell?.text) continue;
    while (line.cells.length < index) line.cells.push("");
    line.cells[index] = cell.text;
    line.typed[index] = cell.typed;
  }
  return line;
}

async function* linesOf(archive: Archive, path: string, shared: Shared, first: number) {
  let [number, previous] = [0, 0];
  for await (const row of archive.elements(path, "row")) {
    number = Number(row.attributes.r ?? number + 1);
    const line = lineOf(row, number, shared);
    if (number < first || (isBlank(line.cells) && !line.problem)) continue;
    if (line.cells.reduce((size, cell) => size + cell.length, 0) > LONGEST_ROW) {
      throw rowTooLong(archive.name, number, "Shorten it.");
    }
    yield { ...line, afterBlank: number > previous + 1 };
    previous = number;
  }
}

async function sheetsOf(archive: Archive): Promise<Sheet[]> {
  const main = (await archive.linksOf("")).find(({ type }) => type === "officeDocument")?.path;
  const book = main ?? "xl/workbook.xml";
  if (!archive.has(book) || !/workbook[^/]*\.xml$/i.test(book)) {
    throw refusal(
      `${archive.name} is a zip archive but no .xlsx workbook. Save it as .xlsx or CSV.`,
    );
  }
  const links = await archive.linksOf(book);
  const shared: Shared = { strings: [], formats: [], dateShift: 0 };
  for (const { type, path } of links) {
    if (type === "styles" && archive.has(path)) shared.formats = await formatsIn(archive, path);
    if (type !== "sharedStrings") continue;
    for await (const string of archive.elements(path, "si")) shared.strings.push(textOf(string));
  }
  const sheets: Sheet[] = [];
  for await (const { attributes } of archive.elements(book, "workbookPr", "sheet")) {
    const { date1904, name, state = "visible" } = attributes;
    if (date1904 === "1" || date1904 === "true") shared.dateShift = DAYS_FROM_1900_TO_1904;
    const id = Object.entries(attributes).find(([key]) => key.endsWith(":id"))?.[1];
    const link = links.find((each) => each.id === id && each.type === "worksheet");
    if (name === undefined || !link) continue;
    const lines = (first = 1) => linesOf(archive, link.path, shared, first);
    sheets.push({ name, isHidden: state !== "visible", lines });
  }
  return sheets;
}

async function topOf(sheet: Sheet, most: number): Promise<Line[]> {
  const lines: Line[] = [];
  for await (const line of sheet.lines()) if (lines.push(line) === most) break;
  return lines;
}

async function chooseSheet(file: string, sheets: Sheet[], wanted?: string): Promise<Sheet> {
  if (wanted !== undefined) {
    const sheet =
      sheets.find(({ name }) => name === wanted) ??
      sheets.find(({ name }) => fold(name) === fold(wanted)) ??
      sheets.filter(({ isHidden }) => !isHidden)[Number(wanted) - 1];
    if (sheet) return sheet;
    const names = sheets.map(({ name }) => name);
    throw refusal(`${file} has no sheet "${wanted}". ${suggest(wanted, names)}`);
  }
  const used: Sheet[] = [];
  for (const sheet of sheets) if (!sheet.isHidden && (await topOf(sheet, 1))[0]) used.push(sheet);
  if (used.length === 1) return used[0] as Sheet;
  if (used.length === 0) throw refusal(`${file} is empty: no visible sheet has a cell.`);
  const names = quoteAll(used.map(({ name }) => name));
  throw refusal(`${file} has the sheets ${names}. Say which with --sheet.`);
}

/** Reads one sheet of an .xlsx workbook. */
export async function readWorkbook(file: Snapshot, hints: Hints): Promise<Rows> {
  const { name } = file;
  const sheet = await chooseSheet(name, await sheetsOf(await Archive.of(file)), hints.sheet);
  const top = await topOf(sheet, SAMPLE);
  // As wide as a spreadsheet would save them in CSV, so that both files get the same header.
  const width = Math.max(...top.map(({ cells }) => cells.length));
  for (const { cells } of top) while (cells.length < width) cells.push("");
  const first = hints.headerLine ?? (top[0] ? findHeader(name, top, true, hints.column).number : 1);
  const hasTitle = first > (top[0]?.number ?? 1);
  const rows = await readTable({ name, lines: () => sheet.lines(first), hasTitle, isRagged: true });
  return { ...rows, sheet: sheet.name };
}
