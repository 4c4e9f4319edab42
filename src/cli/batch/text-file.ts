import { decode, encodingOf, fits } from "../../flowfile/decode.js";
import { refusal } from "./rows.js";
import type { Snapshot } from "./snapshot.js";

const SAMPLE = 262_144;

/** An input file as text. */
export class TextFile {
  readonly name: string;
  readonly encoding: string;
  /** Enough of its beginning to tell how it is laid out. */
  readonly start: string = "";
  /** Whether there is more than `start`. */
  readonly isLong: boolean = false;

  constructor(
    private readonly file: Snapshot,
    encoding: string | undefined,
  ) {
    this.name = file.name;
    this.encoding = encoding ?? encodingOf(file, file.name);
    if (encoding !== undefined && !fits(file, encoding)) {
      throw refusal(`${file.name} is not valid ${encoding}. Give its --encoding.`);
    }
    for (const piece of this.pieces()) {
      this.isLong = this.start.length >= SAMPLE;
      if (this.isLong) break;
      this.start += piece;
    }
    if (this.start.startsWith("```"))
      throw refusal(`Remove the Markdown fence around ${file.name}.`);
    if (/^\s*[^\n\0]*\0/.test(this.start.slice(0, 1000))) {
      const advice = "Save it as UTF-8, or give its --encoding, such as utf-16le.";
      throw refusal(`${file.name} is not text in ${this.encoding}: it has NUL bytes. ${advice}`);
    }
  }

  /** The text in pieces, none of which ends in the middle of a `\r\n`. */
  *pieces(): Generator<string> {
    let held = "";
    for (const piece of decode(this.file, this.encoding)) {
      const text = held + piece;
      held = text.endsWith("\r") ? "\r" : "";
      yield text.slice(0, text.length - held.length);
    }
    if (held) yield held;
  }
}
