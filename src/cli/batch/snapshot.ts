import { type FileHandle, open, stat, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { FlowError, messageOf } from "../../core/errors.js";
import { randomId } from "../../core/ids.js";
import { EncodingDetector } from "../../flowfile/decode.js";

const LARGEST_FILE = 1024 ** 3;
const PIECE = 65_536;

export function refusal(message: string): FlowError {
  return new FlowError("INVALID_INPUT", message);
}

function tooLarge(name: string): FlowError {
  return new FlowError("LIMIT_EXCEEDED", `${name} is over the limit of 1 GiB. Split it up.`);
}

async function* piecesOf(file: FileHandle, from: number | null): AsyncGenerator<Buffer> {
  for (let position = from; ; ) {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(PIECE), 0, PIECE, position);
    if (bytesRead === 0) return;
    if (position !== null) position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

async function openHandle(path: string): Promise<FileHandle> {
  try {
    const stats = await stat(path);
    if (stats.isDirectory()) throw refusal(`${path} is a folder. Name a file in it.`);
    if (stats.size > LARGEST_FILE) throw tooLarge(path);
    return await open(path);
  } catch (error) {
    if (error instanceof FlowError) throw error;
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw refusal(missing ? `There is no file ${path}.` : `${messageOf(error)}.`);
  }
}

/**
 * A private copy of an input file. A batch reads its file twice and for a long time, and meanwhile
 * someone may save over it.
 */
export class Snapshot {
  /** Whether the file was anything but plain UTF-8, as files from Excel are. */
  marked = false;
  private encoding = "utf-8";

  private constructor(
    readonly name: string,
    private readonly copy: FileHandle,
  ) {}

  static async of(path: string, encoding?: string): Promise<Snapshot> {
    const input = await openHandle(path);
    const temporary = join(tmpdir(), `batonflow-${randomId()}`);
    const snapshot = new Snapshot(path, await open(temporary, "wx+", 0o600));
    try {
      // Without a name, the copy goes when the process does, however that ends.
      await unlink(temporary);
      await snapshot.fill(input, encoding);
      return snapshot;
    } catch (error) {
      await snapshot.close();
      throw error;
    } finally {
      await input.close();
    }
  }

  /** The text in pieces, with every kind of line break as `\n`. */
  async *text(): AsyncGenerator<string> {
    const decoder = new TextDecoder(this.encoding, { fatal: true });
    const decode = (piece?: Buffer): string => {
      try {
        return decoder.decode(piece, { stream: piece !== undefined });
      } catch {
        throw refusal(`${this.name} is not valid ${this.encoding}. Give its --encoding.`);
      }
    };
    let afterReturn = false;
    for await (const piece of piecesOf(this.copy, 0)) {
      const text = decode(piece);
      yield (afterReturn ? text.replace(/^\n/, "") : text).replace(/\r\n?/g, "\n");
      afterReturn = text.endsWith("\r");
    }
    decode();
  }

  close(): Promise<void> {
    return this.copy.close();
  }

  private async fill(input: FileHandle, encoding: string | undefined): Promise<void> {
    const detector = new EncodingDetector(this.name);
    let size = 0;
    for await (const piece of piecesOf(input, null)) {
      if (size === 0) this.marked = piece.toString("hex", 0, 3) === "efbbbf";
      size += piece.length;
      if (size > LARGEST_FILE) throw tooLarge(this.name);
      if (encoding === undefined) detector.add(piece);
      await this.copy.appendFile(piece);
    }
    this.encoding = encoding ?? detector.finish();
    this.marked ||= this.encoding !== "utf-8";
  }
}
