import { fold } from "../../core/spelling.js";
import { refusal } from "./rows.js";
import { isSpaced, type Line } from "./table.js";

/** How many lines are looked at to tell how a table is laid out, and how many may be its title. */
export const SAMPLE = 500;
export const LONGEST_TITLE = 20;

const filled = ({ cells }: Line): string[] => cells.map((cell) => cell.trim()).filter(Boolean);
export const isWide = (line: Line): boolean => filled(line).length > 1;
const isName = (cell = ""): boolean =>
  /^\p{L}.{0,60}(?<![!:])$/su.test(cell.trim()) && !/\d[-/.:]\d/.test(cell);

/** Several cells that could name columns, where a year counts as a name. */
export function looksLikeHeader(line: Line): boolean {
  const cells = filled(line);
  const isLabel = (cell: string): boolean => isName(cell) || /^((19|20)\d\d$|[#%_])/.test(cell);
  return cells.length > 1 && cells.some(isName) && cells.every(isLabel);
}

/** The first line is one word, right above the second. */
function startsWithWord([first, second]: Line[]): boolean {
  return !!first && /^[\p{L}\d_-]+$/u.test(filled(first).join(" ")) && !second?.afterBlank;
}

/** A title starts with a capital or stands apart, unlike a lone column's name such as `text`. */
export function isColumnName(lines: Line[]): boolean {
  return startsWithWord(lines) && /^\p{Ll}/u.test(lines[0]?.cells[0] ?? "");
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

/** A comment, or a label and a date such as `Exported:,2024-03-01`. */
function isNote(line: Line): boolean {
  const [label = "", value = "", more] = filled(line);
  const isDated = /^\p{L}/u.test(label) && /^\d+[-/.]\d+[-/.]\d/.test(value) && !more;
  return isDated || (label.startsWith("# ") && isSpaced(line));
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

function kindOf(cell: string): string {
  if (/^(19|20)\d\d\b/.test(cell)) return "year";
  if (!isName(cell) || /[\d@]|(\s+\S+){3}/.test(cell)) return "value";
  return /^\p{Ll}/u.test(cell) ? "small" : "capital";
}

/**
 * How many columns have a name in `line` above cells of another kind, as no row of data would. The
 * first counts twice: had the line above been the header, that column is the one it surely named.
 */
function contrastOf(line: Line, rows: Line[]): number {
  return line.cells.reduce((sum, cell, index) => {
    const own = kindOf(cell.trim());
    const kinds = rows.flatMap(({ cells }) => cells[index]?.trim() || []).map(kindOf);
    const alike = kinds.filter((kind) => kind === own).length;
    const isTelling = kinds.length > 2 || kinds.includes("value") || kinds.includes("year");
    const standsOut = own !== "value" && isTelling && alike * 20 <= kinds.length;
    return sum + (standsOut ? (index === 0 ? 2 : 1) : 0);
  }, 0);
}

/** A first line as wide as the table is its header, unless it reads as prose or stands apart. */
function headerOfFullWidth(name: string, lines: Line[]): Line {
  const [first, second, ...rows] = lines as [Line, ...Line[]];
  if (!second || !looksLikeHeader(second)) return first;
  const isDated = /\p{L} \d+[-/.]\d+[-/.]\d/u.test(first.cells[0] as string);
  const isProse = isDated || (isSpaced(first) && !isSpaced(second));
  const signs = [isProse, second.afterBlank && !rows[0]?.afterBlank, contrastOf(second, rows) > 1];
  if (signs.filter(Boolean).length > 1) throw doubt(name, first, second);
  return first;
}

/**
 * The first of `lines`, unless that cannot name the columns below it. Then it is a title if two signs
 * bear that out, and otherwise the user is asked. A file that `isClean` is valid as it stands.
 */
export function findHeader(name: string, lines: Line[], isClean: boolean, column?: string): Line {
  const first = lines[0] as Line;
  if (!lines.some(isWide)) return headerOfList(name, lines, column);
  const full = firstFullLine(lines);
  const above = lines.slice(0, lines.indexOf(full));
  const below = lines.slice(above.length + 1);
  const isSound = looksLikeHeader(full);
  // Below a sound header, a cell that happens to hold the column's name is data.
  const candidates = [full, ...above, ...(isSound ? [] : below.slice(0, LONGEST_TITLE))];
  const named = candidates.find((line) => names(line, column));
  if (named) return named;
  if (full === first) return headerOfFullWidth(name, lines);
  const [title, width] = [filled(first), filled(full).length];
  if ((isClean && isColumnName(lines)) || (!isSound && title.length >= width)) return first;

  // A line above may be a header that leaves some columns without a name.
  const rival = above.find(
    (line) => isWide(line) && filled(line).length * 2 >= width && !isNote(line),
  );
  // In a double-spaced file, a blank line sets nothing apart.
  const isApart = full.afterBlank && !(isClean && below[0]?.afterBlank);
  if (isApart && (isSound || !(rival || isSpaced(full)))) return full;
  const contrast = contrastOf(full, below);
  if (rival && !isSpaced(rival) && !(isSound && contrast > 1)) return rival;

  const words = title.join(" ").split(/\s+/).length;
  const isWordy = title.length < width && words > (isClean ? 2 : 1) && !title[0]?.endsWith("?");
  const isNarrow =
    !isSpaced(full) && (isClean ? title.length * 2 < width : first.cells.length === 1);
  const isLabel = isNote(first) && /^#|:$/.test(title[0] as string);
  const signs = contrast + Number(isWordy) + Number(isNarrow);
  // Looks alone never take a line from a valid file.
  const isTitle = isLabel || (signs > 1 && (contrast > 0 || !isClean));
  const isList = isClean && first.cells.length === 1 && startsWithWord(lines);
  const isContested = isList || (rival !== undefined && rival.cells.length >= full.cells.length);
  if (isSound && isTitle && !isContested) return full;
  const isData = isList
    ? !isSound || contrast === 0
    : contrast === 0 && (!isSound || isWide(first));
  if (isClean && !isWordy && isData) return first;
  throw doubt(name, first, full);
}
