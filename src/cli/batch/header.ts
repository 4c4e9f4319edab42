import { fold } from "../../core/spelling.js";
import { refusal } from "./rows.js";
import { isSpaced, type Line } from "./table.js";

/** How many lines are looked at to tell how a table is laid out, and how many may be its title. */
export const SAMPLE = 500;
export const LONGEST_TITLE = 20;

const filled = ({ cells }: Line): string[] => cells.map((cell) => cell.trim()).filter(Boolean);
const isWide = (line: Line): boolean => filled(line).length > 1;
const isName = (cell = ""): boolean =>
  /^\p{L}.{0,60}(?<![!:])$/su.test(cell.trim()) && !/\d[-/.:]\d/.test(cell);

/** Several cells that could name columns, where a year counts as a name. */
export function looksLikeHeader(line: Line): boolean {
  const cells = filled(line);
  const isLabel = (cell: string): boolean => isName(cell) || /^((19|20)\d\d$|[#%_])/.test(cell);
  return cells.length > 1 && cells.some(isName) && cells.every(isLabel);
}

/** A title starts with a capital or stands apart, unlike a lone column's name such as `text`. */
export function isColumnName([first, second]: Line[]): boolean {
  return !!first && /^\p{Ll}\S*$/u.test(filled(first).join(" ")) && !second?.afterBlank;
}

export function names({ cells }: Line, column: string | undefined): boolean {
  return column !== undefined && cells.some((cell) => fold(cell) === fold(column));
}

function doubt(name: string, first: Line, other: Line): Error {
  return refusal(
    `In ${name}, line ${first.number} may be the header, or a title above a header on line ${other.number}. ` +
      "Say which with --header-line, or name a --column.",
  );
}

/** A list has no width to tell its title by, so only `column` can move its header down. */
function headerOfList(name: string, lines: Line[], column: string | undefined): Line {
  const [first, second, third] = lines as [Line, ...Line[]];
  const isApart = second?.afterBlank && isName(filled(second)[0]) && third && !third.afterBlank;
  const mayBeTitle = isApart || /\S\s+\S/.test(first.cells.join(""));
  const named = lines.slice(0, LONGEST_TITLE).find((line) => names(line, column));
  if (named && mayBeTitle) return named;
  if (isApart && !/\s/.test(second.cells.join(""))) throw doubt(name, first, second);
  return first;
}

/** Such as `Exported:,2024-03-01`. */
function isNote(line: Line): boolean {
  const [label = "", value = "", more] = filled(line);
  return label.endsWith(":") && /\d[-/.]\d+[-/.]\d/.test(value) && more === undefined;
}

/** The first line with text above each column that most rows use, but for an index without a name. */
function firstFullLine(lines: Line[]): Line {
  const wide = lines.filter(isWide);
  const uses: number[] = [];
  for (const { cells } of wide) {
    for (const [index, cell] of cells.entries())
      if (cell.trim()) uses[index] = (uses[index] ?? 0) + 1;
  }
  const isFull = ({ cells }: Line): boolean =>
    uses.every((count, index) => index === 0 || count * 2 <= wide.length || cells[index]?.trim());
  const top = lines.slice(0, LONGEST_TITLE + 1).filter((line) => isWide(line) || !line.cells[0]);
  return top.find((line) => isFull(line) && !isNote(line)) ?? (wide[0] as Line);
}

/** It has a name above a column of numbers, dates or sentences. */
function standsOut(header: Line, rows: Line[]): boolean {
  return header.cells.some((cell, index) => {
    const values = rows.map(({ cells }) => cells[index]?.trim()).filter(Boolean);
    return isName(cell) && values.length > 0 && !values.some(isName);
  });
}

/**
 * The first of `lines`, unless that is too narrow to name the columns below it. Then it is a title if
 * something bears that out, and otherwise the user is asked. It takes more to pass over a line of a
 * file that `isClean`, which is valid as it stands.
 */
export function findHeader(name: string, lines: Line[], isClean: boolean, column?: string): Line {
  const first = lines[0] as Line;
  if (!lines.some(isWide)) return headerOfList(name, lines, column);
  const full = firstFullLine(lines);
  const [above, below] = [
    lines.slice(0, lines.indexOf(full)),
    lines.slice(lines.indexOf(full) + 1),
  ];
  const isSound = looksLikeHeader(full);
  // Below a sound header, a cell that happens to hold the column's name is data.
  const candidates = [full, ...above, ...(isSound ? [] : below.slice(0, LONGEST_TITLE))];
  const named = candidates.find((line) => names(line, column));
  if (named) return named;
  if (full === first || (isClean && isColumnName(lines))) return first;

  // A line above may be a header that leaves some columns without a name.
  const width = filled(full).length;
  const rivals = above.filter(
    (line) => isWide(line) && filled(line).length * 2 >= width && !isNote(line),
  );
  const [rival] = rivals.filter(looksLikeHeader);
  if (!isSound) {
    if (rival && rival === rivals[0] && !isSpaced(rival)) return rival;
    if (!rival && full.afterBlank && !isSpaced(full)) return full;
    throw doubt(name, first, full);
  }
  if (full.afterBlank) return full;
  const isContested = rivals.some(({ cells }) => cells.length >= full.cells.length);
  // Or the first line heads a single column, whose text has the delimiter in it.
  const mayBeList = isClean
    ? width === 2 || first.cells.length === 1
    : isSpaced(full) || (width === 2 && !/\s/.test(filled(first).join(" ")));
  if (isContested || (mayBeList && !standsOut(full, below))) throw doubt(name, first, full);
  return full;
}
