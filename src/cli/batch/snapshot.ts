import { readSync } from "node:fs";
import { type FileHandle, open, stat, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { FlowError, messageOf } from "../../core/errors.js";
import { randomId } from "../../core/ids.js";
import { refusal } from "./rows.js";

const LARGEST_FILE = 1024 ** 3;
const PIECE = 65_536;

function tooLarge(name: string): FlowError {
  return new FlowError("LIMIT_EXCEEDED", `${name} is over the limit of 1 GiB. Split it up.`);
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
 * A private copy of an input file. A batch reads its file several times and for a long time, and
 * meanwhile someone may save over it.
 */
export class Snapshot implements Iterable<Buffer> {
  private constructor(
    readonly name: string,
    private readonly copy: FileHandle,
  ) {}

  static async of(path: string): Promise<Snapshot> {
    const input = await openHandle(path);
    const temporary = join(tmpdir(), `batonflow-${randomId()}`);
    const copy = await open(temporary, "wx+", 0o600);
    try {
      // Without a name, the copy goes when the process does, however that ends.
      await unlink(temporary);
      let size = 0;
      for await (const piece of input.createReadStream({ autoClose: false })) {
        size += piece.length;
        if (size > LARGEST_FILE) throw tooLarge(path);
        await copy.appendFile(piece);
      }
      return new Snapshot(path, copy);
    } catch (error) {
      await copy.close();
      throw error;
    } finally {
      await input.close();
    }
  }

  /** The bytes from `start` up to `end`, in pieces. */
  *range(start: number, end = LARGEST_FILE): Generator<Buffer> {
    for (let position = start; position < end; ) {
      const piece = Buffer.allocUnsafe(Math.min(PIECE, end - position));
      const length = readSync(this.copy.fd, piece, 0, piece.length, position);
      if (length === 0) return;
      position += length;
      yield piece.subarray(0, length);
    }
  }

  [Symbol.iterator](): Iterator<Buffer> {
    return this.range(0);
  }

  async size(): Promise<number> {
    return (await this.copy.stat()).size;
  }

  startsWith(hex: string): boolean {
    return Buffer.concat([...this.range(0, hex.length / 2)]).toString("hex") === hex;
  }

  close(): Promise<void> {
    return this.copy.close();
  }
}
