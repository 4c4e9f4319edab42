import {
  findHeader,
  isColumnName,
  isWide,
  LONGEST_TITLE,
  looksLikeHeader,
  names,
} from "./header.js";
import type { Hints } from "./rows.js";
import { type Sample, sampleOf } from "./sample.js";
import { isSpaced, type Line } from "./table.js";
import type { TextFile } from "./text-file.js";

interface Layout {
  /** None for a file with one column, where a comma is just a comma. */
  delimiter: string | undefined;
  header: Line | undefined;
  hasTitle: boolean;
  /** Another delimiter that also gives a table. */
  rival?: string;
}

/** `standard` is the file as standard CSV. The others count only where that is no clean table. */
function choose(standard: Sample, others: Sample[], list: Sample, column?: string): Sample {
  const isHeader = (line: Line): boolean => looksLikeHeader(line) && !isSpaced(line);
  const isTable = ({ lines, width }: Sample): boolean =>
    width > 1 || lines[0]?.cells.length !== 1 || (!standard.isClean && lines.some(isHeader));
  const tables = [standard, ...others]
    .filter(isTable)
    .sort((a, b) => Number(b.isClean) - Number(a.isClean) || b.fit - a.fit);
  const hasColumn = ({ lines, isClean }: Sample): boolean =>
    lines.slice(0, isClean ? 1 : LONGEST_TITLE).some((line) => names(line, column));
  if (standard.isClean && standard.width > 1 && column === undefined) return standard;
  if (standard.isClean && hasColumn(standard)) return standard.width > 1 ? standard : list;
  const best = [...tables, list].find(hasColumn) ?? tables[0] ?? list;
  if (!standard.isClean || best.isClean) return best;
  // One clean column may be a title and a table with another delimiter, if it looks the part.
  const split = best.lines.filter((line) => isWide(line) && !isSpaced(line));
  return split.length < 2 || isColumnName(list.lines) ? list : best;
}

/** Finds the delimiter and the header from the start of a file. */
export function findLayout({ name, start, isLong }: TextFile, hints: Hints): Layout {
  const { column, headerLine } = hints;
  // Excel reads a first line such as `sep=;` as the delimiter.
  const [sepLine = "", declared] = /^"?sep=(.)"?(?=[\r\n])/i.exec(start) ?? [];
  const lines = start.slice(sepLine.length).split(/(?<=\n|\r(?!\n))/);
  const above = lines.splice(0, (headerLine ?? 1) - 1);
  const text = "\n".repeat(above.length) + lines.join("");
  const read = (delimiter?: string): Sample => sampleOf(text, isLong, delimiter);

  const given = hints.delimiter ?? declared;
  const usual = /\.(tsv|tab)$/i.test(name) ? ["\t", ",", ";"] : [",", ";", "\t", "|"];
  const [standard, ...others] = (given ? [given] : usual).map(read) as [Sample, ...Sample[]];
  let found = given ? standard : choose(standard, others, read(), column);
  const [first] = found.lines;
  const isClean = found.isClean || standard.isClean;
  const header = first && !headerLine ? findHeader(name, found.lines, isClean, column) : first;
  // A header of one cell names one column, whatever cuts the lines below it.
  if (!given && header?.cells.length === 1 && header === first) found = read();
  const rival = others.find(
    (each) =>
      each !== found &&
      each.width > 1 &&
      each.fit >= found.fit - 0.2 &&
      (each.isClean || found.width === 1),
  );
  const hasTitle = header !== first || above.join("").trim() !== "";
  return { delimiter: found.delimiter, header, hasTitle, rival: rival?.delimiter };
}
