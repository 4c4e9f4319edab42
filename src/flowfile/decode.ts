import { isUtf8 } from "node:buffer";
import { FlowError } from "../core/errors.js";

const NEWLINE = 0x0a;

/** Signatures of files that get renamed or mistaken for text, read as Latin-1. */
const NOT_TEXT: readonly (readonly [signature: string, advice: string])[] = [
  ["PK\x03\x04", "is a workbook or a zip archive. Save it as CSV or text"],
  ["\xd0\xcf\x11\xe0", "is an Office document. Save it as CSV or text"],
  ["\x1f\x8b", "is compressed. Unpack it first"],
  ["%PDF-", "is a PDF, not text"],
  ["\xff\xfe\0\0", "is UTF-32. Save it as UTF-8"],
  ["\0\0\xfe\xff", "is UTF-32. Save it as UTF-8"],
];

/** Works out how a file is encoded from all of its bytes, given a piece at a time. */
export class EncodingDetector {
  private wide: string | undefined;
  private started = false;
  private line = 1;
  private rest: Buffer = Buffer.alloc(0);
  /** The first line with a character beyond ASCII that is valid UTF-8, and the first that is not. */
  private utf8Line: number | undefined;
  private otherLine: number | undefined;

  constructor(private readonly name: string) {}

  add(piece: Uint8Array): void {
    const bytes = Buffer.concat([this.rest, piece]);
    if (!this.started) this.wide = this.readStart(bytes.toString("latin1", 0, 1024));
    this.started = true;
    if (this.wide) return;
    // A piece may end inside a character, so its last few bytes wait for the next.
    let end = bytes.length;
    while (end > 0 && end > bytes.length - 4 && (bytes[end - 1] as number) >= 0x80) {
      if ((bytes[--end] as number) >= 0xc0) break;
    }
    this.scan(bytes.subarray(0, end));
    this.rest = bytes.subarray(end);
  }

  /** The label to give `TextDecoder`. */
  finish(): string {
    if (this.wide) return this.wide;
    this.scan(this.rest);
    if (this.otherLine === undefined) return "utf-8";
    if (this.utf8Line === undefined) return "windows-1252";
    throw this.refuse(
      `mixes encodings: line ${this.utf8Line} is UTF-8 and line ${this.otherLine} is not. Save all of it as UTF-8`,
    );
  }

  private readStart(start: string): string | undefined {
    const advice = NOT_TEXT.find(([signature]) => start.startsWith(signature))?.[1];
    if (advice) throw this.refuse(advice);
    if (start.startsWith("\xff\xfe")) return "utf-16le";
    if (start.startsWith("\xfe\xff")) return "utf-16be";
    const zeros = (parity: number): number =>
      [...start].filter((byte, index) => byte === "\0" && index % 2 === parity).length;
    const [even, odd] = [zeros(0), zeros(1)];
    if (odd > start.length / 8 && odd > even * 8) return "utf-16le";
    return even > start.length / 8 && even > odd * 8 ? "utf-16be" : undefined;
  }

  private scan(bytes: Buffer): void {
    for (let start = 0; start < bytes.length; ) {
      const newline = bytes.indexOf(NEWLINE, start);
      const line = bytes.subarray(start, newline === -1 ? bytes.length : newline);
      if (line.includes(0)) throw this.refuse(`is not text: line ${this.line} has a NUL byte`);
      if (line.some((byte) => byte >= 0x80)) {
        if (isUtf8(line)) this.utf8Line ??= this.line;
        else this.otherLine ??= this.line;
      }
      if (newline !== -1) this.line++;
      start += line.length + 1;
    }
  }

  private refuse(advice: string): FlowError {
    return new FlowError("INVALID_INPUT", `${this.name} ${advice}.`);
  }
}

/** Text from UTF-8, UTF-16 or Windows-1252, without its byte-order mark. `name` is for errors. */
export function decodeText(bytes: Uint8Array, name: string): string {
  const detector = new EncodingDetector(name);
  detector.add(bytes);
  const decoder = new TextDecoder(detector.finish());
  // Without `stream`, some versions of Node read Windows-1252 as Latin-1 and lose € and “quotes”.
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}
