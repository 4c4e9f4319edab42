// biome-ignore lint/suspicious/noControlCharactersInRegex: control characters are what it escapes
const RESERVED = /[%/#[\]\u0000-\u001f\u007f-\u009f]|^[@*]/g;

/** Makes a name or key safe as one segment, so that two executions never share a path. */
export function segment(text: string): string {
  return text.replace(RESERVED, (c) => `%${c.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** Gives `a`, `a#2`, `a#3`. The first is bare, so adding a later repeat renames nothing. */
export function numbered(counts: Map<string, number>, name: string): string {
  const count = (counts.get(name) ?? 0) + 1;
  counts.set(name, count);
  return count === 1 ? name : `${name}#${count}`;
}

/** The place in the flow that a path names, whichever round of a loop it was in. */
export function withoutRounds(path: string): string {
  return path.replace(/(?<=^|\/)@\d+\//g, "");
}

export function isWithin(path: string, ancestor: string): boolean {
  return path.startsWith(ancestor) && (path[ancestor.length] ?? "/") === "/";
}

/** The name that a path ends in, as its author wrote it. */
export function nameAt(path: string): string {
  return path
    .slice(path.lastIndexOf("/") + 1)
    .replace(/#\d+$/, "")
    .replace(/%([\da-f]{2})/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
}
