import { isAscii, isUtf8 } from "node:buffer";
import { FlowError } from "../core/errors.js";

const MARKS: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

/** Always as a stream: otherwise Node 20 reads Windows-1252 as Latin-1, and loses `€`. */
export function* decode(pieces: Iterable<Uint8Array>, encoding: string): Generator<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  for (const piece of pieces) yield decoder.decode(piece, { stream: true });
  decoder.decode();
}

/** Whether the bytes are valid in `encoding`. */
export function fits(pieces: Iterable<Uint8Array>, encoding: string): boolean {
  try {
    for (const _ of decode(pieces, encoding));
    return true;
  } catch {
    return false;
  }
}

/** Such a line would be garbled as Windows-1252. */
function hasUtf8Line(pieces: Iterable<Buffer>): boolean {
  const isUtf8Only = (line: Buffer): boolean => !isAscii(line) && isUtf8(line);
  for (const piece of pieces) {
    const lines = piece.toString("latin1").split("\n");
    if (lines.some((line) => isUtf8Only(Buffer.from(line, "latin1")))) return true;
  }
  return false;
}

/** UTF-16 if it has that mark, else UTF-8 if it is valid, else Windows-1252. `name` is for errors. */
export function encodingOf(pieces: Iterable<Buffer>, name: string): string {
  const [start] = pieces;
  const encoding = MARKS[start?.toString("hex", 0, 2) ?? ""] ?? "utf-8";
  if (fits(pieces, encoding)) return encoding;
  if (encoding === "utf-8" && !hasUtf8Line(pieces)) return "windows-1252";
  const message = `${name} mixes encodings, is damaged, or is in another code page. Save all of it as UTF-8.`;
  throw new FlowError("INVALID_INPUT", message);
}

/** A whole file's text, without its byte-order mark. */
export function decodeText(bytes: Buffer, name: string): string {
  const text = [...decode([bytes], encodingOf([bytes], name))].join("");
  if (!text.includes("\0")) return text;
  const message = `${name} is not text, or its encoding is not UTF-8, Windows-1252 or UTF-16 with a byte-order mark. Save it as UTF-8.`;
  throw new FlowError("INVALID_INPUT", message);
}
