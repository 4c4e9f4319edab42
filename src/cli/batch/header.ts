import { fold } from "../../flowfile/suggest.js";
import { refusal } from "./rows.js";
import type { Line } from "./table.js";

/** How many lines are looked at to tell how a table is laid out, and how many may be its title. */
export const SAMPLE = 500;
export const LONGEST_TITLE = 20;

const filled = ({ cells }: Line): string[] => cells.filter((cell) => cell.trim() !== "");
const isName = (cell: string): boolean =>
  /^\p{L}.{0,40}(?<![!?:])$/u.test(cell.trim()) && !/\d[-/.:]\d/.test(cell);

export function hasNames(line: Line): boolean {
  return filled(line).every(isName);
}

/** A title starts with a capital or stands apart, unlike a lone column's name such as `text`. */
export function isColumnName([first, second]: Line[]): boolean {
  return !!first && /^\p{Ll}\S*$/u.test(filled(first).join(" ")) && !second?.afterBlank;
}

export function names({ cells }: Line, column: string | undefined): boolean {
  return column !== undefined && cells.some((cell) => fold(cell) === fold(column));
}

export function commonest(counts: readonly number[]): number {
  const votes = new Map<number, number>();
  for (const count of counts) votes.set(count, (votes.get(count) ?? 0) + 1);
  return [...votes].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0]?.[0] ?? 0;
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
  const isApart = second?.afterBlank && hasNames(second) && third && !third.afterBlank;
  const mayBeTitle = isApart || /\S\s+\S/.test(first.cells.join(""));
  const named = lines.slice(0, LONGEST_TITLE).find((line) => names(line, column));
  if (named && mayBeTitle) return named;
  if (isApart && !/\s/.test(second.cells.join(""))) throw doubt(name, first, second);
  return first;
}

/**
 * The first of `lines`, unless that is too narrow to name the columns below it. Then it is a title
 * if something bears that out, and otherwise the user is asked. In a table that `isClean`, where all
 * lines have as many cells, it takes more to pass over a line.
 */
export function findHeader(name: string, lines: Line[], isClean: boolean, column?: string): Line {
  const first = lines[0] as Line;
  const isWide = (line: Line): boolean => filled(line).length > 1;
  const wide = lines.filter(isWide);
  if (wide.length === 0) return headerOfList(name, lines, column);
  const width = commonest(wide.map(({ cells }) => cells.length));
  const used = commonest(wide.map((line) => filled(line).length));
  const isFull = isClean && filled(first).length === width;
  if (isFull && (hasNames(first) || column === undefined || names(first, column))) return first;

  const isTitle = (line: Line): boolean => {
    const { length } = filled(line);
    const isNote = length <= 2 && filled(line).some((cell) => /:\s*$|\d[-/.]\d+[-/.]\d/.test(cell));
    const isLone = length === 1 && line.cells[0]?.trim() !== "";
    const isNarrow = length * 2 < used || line.cells.length < Math.min(width, used);
    return isNote || isLone || isNarrow || /^# /.test(line.cells[0] as string);
  };
  const top = lines.slice(0, LONGEST_TITLE);
  const isHalfEmpty = !hasNames(first) && filled(first).length < used;
  const header = top.find((line) => !isTitle(line)) ?? (wide[0] as Line);
  const named = top.find((line) => names(line, column));
  if (named && (named === first || named === header || isHalfEmpty)) return named;
  if (header === first || (isClean && isColumnName(lines))) return first;

  // Names above a column of numbers, dates or sentences.
  const below = lines.slice(lines.indexOf(header) + 1).filter(isWide);
  const differs = (cell: string, index: number): boolean =>
    isName(cell) && below.every(({ cells }) => !isName(cells[index] ?? ""));
  const standsOut = hasNames(header) && below.length > 0 && header.cells.some(differs);
  const isFirstSound = hasNames(first) && isWide(first);
  if (isFirstSound && !hasNames(header)) return first;
  const isProse = header.cells.slice(1).every((cell) => cell.startsWith(" ")) && !standsOut;
  const isApart = header.afterBlank && !isProse;
  if (isApart || standsOut || (!isClean && !hasNames(first) && hasNames(header))) return header;
  throw doubt(name, first, header);
}
