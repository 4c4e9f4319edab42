import { posix } from "node:path";
import { Readable } from "node:stream";
import { SaxesParser } from "saxes";
import { type Entry, fromRandomAccessReaderPromise, RandomAccessReader, type ZipFile } from "yauzl";
import { FlowError, messageOf } from "../../../core/errors.js";
import { refusal } from "../rows.js";
import type { Snapshot } from "../snapshot.js";

/** An XML element. Names are without their namespace's prefix, which differs between programs. */
export interface Element {
  name: string;
  attributes: Record<string, string | undefined>;
  children: Element[];
  text: string;
}

const LARGEST_UNPACKED = 256 * 1024 ** 2;

const local = (name: string): string => name.slice(name.indexOf(":") + 1);

export function childOf(parent: Element | undefined, name: string): Element | undefined {
  return parent?.children.find((child) => child.name === name);
}

function damaged(name: string, error: unknown): FlowError {
  if (error instanceof FlowError) return error;
  return refusal(`${name} is a workbook that is damaged or cut short (${messageOf(error)}).`);
}

/** The zip archive of XML parts that an .xlsx file is. */
export class Archive {
  private constructor(
    readonly name: string,
    private readonly zip: ZipFile,
    private readonly parts: ReadonlyMap<string, Entry>,
  ) {}

  static async of(file: Snapshot): Promise<Archive> {
    const reader = new (class extends RandomAccessReader {
      override _readStreamForRange(start: number, end: number): Readable {
        return Readable.from(file.range(start, end), { objectMode: false });
      }
    })();
    try {
      const zip = await fromRandomAccessReaderPromise(reader, await file.size(), {
        autoClose: false,
      });
      const parts = new Map<string, Entry>();
      let size = 0;
      // A part cannot outgrow the size that it declares: reading it then fails.
      for await (const entry of zip.eachEntry()) {
        size += entry.uncompressedSize;
        parts.set(entry.fileName.toLowerCase(), entry);
        if (size <= LARGEST_UNPACKED) continue;
        const message = `${file.name} unpacks to more than the limit of 256 MiB. Save the sheet as CSV.`;
        throw new FlowError("LIMIT_EXCEEDED", message);
      }
      return new Archive(file.name, zip, parts);
    } catch (error) {
      throw damaged(file.name, error);
    }
  }

  has(path: string): boolean {
    return this.parts.has(path.toLowerCase());
  }

  /** The parts that the one at `path` refers to. The path of the archive itself is empty. */
  async linksOf(path: string): Promise<{ id?: string; type: string; path: string }[]> {
    const { dir, base } = posix.parse(path);
    const list = posix.join(dir, "_rels", `${base}.rels`);
    const links = [];
    for await (const { attributes } of this.has(list) ? this.elements(list, "Relationship") : []) {
      const { Id: id, Type: type = "", Target: target = "" } = attributes;
      links.push({
        id,
        type: posix.basename(type),
        path: posix.resolve("/", dir, target).slice(1),
      });
    }
    return links;
  }

  /** Streams the elements of a part that have one of these names. */
  async *elements(path: string, ...names: string[]): AsyncGenerator<Element> {
    const parser = new SaxesParser();
    const open: Element[] = [];
    const ended: Element[] = [];
    parser.on("opentag", (tag) => {
      const name = local(tag.name);
      if (open.length === 0 && !names.includes(name)) return;
      const element: Element = { name, attributes: tag.attributes, children: [], text: "" };
      open.at(-1)?.children.push(element);
      open.push(element);
    });
    parser.on("closetag", () => {
      const element = open.pop();
      if (element && open.length === 0) ended.push(element);
    });
    for (const event of ["text", "cdata"] as const) {
      parser.on(event, (text) => {
        const element = open.at(-1);
        if (element) element.text += text;
      });
    }
    try {
      const entry = this.parts.get(path.toLowerCase());
      if (!entry) throw new Error(`it has no ${path}`);
      for await (const piece of (await this.zip.openReadStreamPromise(entry)).setEncoding("utf8")) {
        parser.write(piece);
        yield* ended.splice(0);
      }
      parser.close();
    } catch (error) {
      throw damaged(this.name, error);
    }
  }
}
