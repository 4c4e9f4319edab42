import type { Part, PartOf } from "../../core/message.js";
import type { Dialect } from "./dialects.js";

type FilePart = PartOf<"file">;

const TEXT =
  /^text\/|[/+](json|jsonl|x-ndjson|xml|yaml|x-yaml|toml|csv|javascript|typescript|sql|x-sh)$/;
/** Windows calls a CSV file a workbook, and an upload often has no type at all. */
const TEXT_NAMES = /\.(txt|csv|tsv|md|json|jsonl|xml|ya?ml|toml|log|html?|sql|sh|py|js)$/i;
const ALIASES: Record<string, string> = { "image/jpg": "image/jpeg", "audio/x-wav": "audio/wav" };
/** Providers refuse a file whose bytes are not of the type that it claims. */
const SIGNATURES: readonly (readonly [RegExp, string])[] = [
  [/^\x89PNG/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
  [/^%PDF-/, "application/pdf"],
];

function bytesOf(binary: string): Uint8Array {
  return Uint8Array.from(binary, (character) => character.charCodeAt(0));
}

/** The first `count` bytes. Text that is not base64 has none. */
function decode(data: Uint8Array | string, count = Infinity): Uint8Array | undefined {
  if (typeof data !== "string") return data.subarray(0, count);
  try {
    return bytesOf(
      atob(
        data
          .slice(0, (count / 3) * 4)
          .replaceAll("-", "+")
          .replaceAll("_", "/"),
      ),
    );
  } catch {
    return undefined;
  }
}

/** A file's data as bytes, base64 or an address, whichever way it was written. */
function sourceOf(given: FilePart["data"] | ArrayBuffer, isText: boolean): FilePart["data"] {
  if (given instanceof Uint8Array) return given;
  if (given instanceof ArrayBuffer) return new Uint8Array(given);
  const text = String(given);
  const head = /^data:[^,]*,/i.exec(text)?.[0];
  if (head?.toLowerCase().endsWith(";base64,")) return text.slice(head.length);
  if (head) {
    const utf8 = new TextEncoder().encode(text.slice(head.length));
    const binary = Array.from(utf8, (byte) => String.fromCharCode(byte)).join("");
    return bytesOf(
      binary.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))),
    );
  }
  // Base64 has no colon, so text with a scheme is an address.
  const hasScheme = /^[a-z][a-z0-9+.-]*:(?!\s)/i.test(text.slice(0, 40)) && URL.canParse(text);
  // A text file may be given as its own words, which may also have a colon.
  const isWords = isText && typeof given === "string" && !/^[\w+.-]+:\/\/.*$/.test(text);
  return hasScheme && !isWords ? new URL(text) : text;
}

function bareType(claimed: string): string {
  return claimed.replace(/;.*/, "").trim().toLowerCase();
}

function typeOf(claimed: string, data: FilePart["data"]): string {
  const bare = bareType(claimed);
  const isSniffed = !(data instanceof URL) && !TEXT.test(bare);
  const start = isSniffed ? String.fromCharCode(...(decode(data, 12) ?? [])) : "";
  return SIGNATURES.find(([signature]) => signature.test(start))?.[1] ?? ALIASES[bare] ?? bare;
}

function textOf(data: Uint8Array | string, claimed: string): string {
  const bytes = decode(data);
  if (!bytes) return data as string;
  const marked = { 65534: "utf-16le", 65279: "utf-16be" }[(bytes[0] ?? 0) * 256 + (bytes[1] ?? 0)];
  const charset = marked ?? /charset="?([\w-]+)/i.exec(claimed)?.[1] ?? "utf-8";
  try {
    return new TextDecoder(charset, { fatal: true }).decode(bytes);
  } catch {
    // Streamed, because Node 20 otherwise reads Windows-1252 as Latin-1.
    return typeof data === "string" && /\s/.test(data)
      ? data
      : new TextDecoder("windows-1252").decode(bytes, { stream: true });
  }
}

/** A file in a form that the provider takes, or else what is wrong with it. */
export function fitFile(file: FilePart, dialect: Dialect): Part | { problem: string } {
  const data = sourceOf(file.data, TEXT.test(bareType(file.mediaType)));
  const mediaType = typeOf(file.mediaType, data);
  if (data instanceof URL) {
    if (dialect.addresses.test(mediaType)) return { ...file, mediaType, data };
    return {
      problem: `it takes no ${mediaType} file by its address. Download the file and pass its bytes`,
    };
  }
  const isTaken = dialect.files.test(mediaType);
  const isText = TEXT.test(mediaType) || (!isTaken && TEXT_NAMES.test(file.filename ?? ""));
  if (isText && !(isTaken && (file.providerMetadata || !dialect.schemas))) {
    const name = file.filename === undefined ? "" : ` ${JSON.stringify(file.filename)}`;
    return {
      type: "text",
      text: `The file${name} (${mediaType}):\n${textOf(data, file.mediaType)}`,
    };
  }
  // Providers take "image/*" for JPEG.
  if (dialect.files.test(mediaType === "image/*" ? "image/jpeg" : mediaType))
    return { ...file, mediaType, data };
  return { problem: `it takes no ${mediaType} file` };
}

export function inPlaceOf({ filename, mediaType }: FilePart): Part {
  return { type: "text", text: `(a file that cannot be shown: ${filename ?? mediaType})` };
}
