/** Control characters other than tab and newline, and the marks that reorder text. */
const UNSAFE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

function hex(character: string, digits: number): string {
  return character.charCodeAt(0).toString(16).padStart(digits, "0");
}

function spell(character: string): string {
  return character <= "\xff" ? `\\x${hex(character, 2)}` : `\\u${hex(character, 4)}`;
}

/** Text that cannot drive a terminal: control characters are spelled out. Line breaks stay. */
export function safeText(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, spell);
}

/** Like `safeText`, on one line, and cut to `longest` characters. */
export function safeLine(text: string, longest = Infinity): string {
  const line = safeText(text).replace(/[\t\n]+/g, " ");
  return line.length > longest ? `${line.slice(0, longest - 1)}…` : line;
}

/** JSON with the same value, in which every control character is escaped. */
export function safeJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, undefined, indent).replace(UNSAFE, (c) => `\\u${hex(c, 4)}`);
}

/** One word of a command, for a POSIX shell. */
export function shellWord(word: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  if (safeLine(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  // Control characters must not be printed, so they go in as escapes, byte by byte.
  const bytes = Buffer.from(word).toString("latin1");
  return `$'${bytes.replace(/[^\w .-]/g, spell)}'`;
}

/** Rows as lines with aligned columns. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map((cell) => safeLine(cell)));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, cell.length);
  }
  const pad = (cell: string, i: number): string => cell.padEnd(Math.min(widths[i] ?? 0, 60));
  return cells.map((row) => row.map(pad).join("  ").trimEnd());
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatTime(at: number): string {
  return new Date(at).toISOString().replace(/\.\d+/, "");
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 7_200_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} d`;
}
