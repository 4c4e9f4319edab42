import { Message } from "../core/message.js";
import { Prompt } from "../core/prompt.js";

function simplify(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // `value` has been through toJSON, which turns a Buffer into a long list of numbers.
  const original = this[key];
  if (ArrayBuffer.isView(original)) return `(${original.byteLength} bytes)`;
  if (typeof value === "bigint") return String(value);
  if (value instanceof Message) return value.text;
  if (value instanceof Prompt) return value.messages;
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  if (value instanceof Error) return { name: value.name, message: value.message };
  return value;
}

/** A replacer that also cuts cycles, which a chain in memory lets a tool return. */
function simplifier(): typeof simplify {
  const above: { original: unknown; simple: unknown }[] = [];
  return function (key, value) {
    const simple = simplify.call(this, key, value);
    if (typeof simple !== "object" || simple === null) return simple;
    while (above.length > 0 && above.at(-1)?.simple !== this) above.pop();
    if (above.some(({ original }) => original === value)) return "(circular)";
    above.push({ original: value, simple });
    return simple;
  };
}

/** A value as a model reads it: text as it is, anything else as JSON. */
export function toText(value: unknown): string {
  if (typeof value === "string") return value;
  if (value instanceof Message) return value.text;
  return JSON.stringify(value, simplifier()) ?? "null";
}

export function shorten(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

function between(text: string, open: string, close: string): string {
  return text.slice(text.indexOf(open), text.lastIndexOf(close) + 1);
}

/**
 * The JSON in a reply, which may stand in a code fence or between sentences. A fence ends at the
 * last backticks or at those that start a line, so those inside a string do not end it.
 */
export function findJson(text: string): { value: unknown } | undefined {
  const fence = /```[a-z]*([\s\S]*)```/i.exec(text)?.[1] ?? "";
  // Of several blocks, the last is the likeliest to be the answer and not a draft or an example.
  const blocks = [...text.matchAll(/```[a-z]*\r?\n([\s\S]*?)\n *```/gi)].map(
    (match) => match[1] ?? "",
  );
  const spans = [between(text, "{", "}"), between(text, "[", "]")];
  const outermost = spans.sort((a, b) => b.length - a.length)[0] as string;
  for (const candidate of [text, fence, ...blocks.reverse(), outermost]) {
    try {
      return { value: JSON.parse(candidate) };
    } catch {
      // The next candidate is a narrower part of the text.
    }
  }
  return undefined;
}

/** Takes keys out of an error's text. Each word counts apart, for values like "Bearer abc". */
export function hideSecrets(text: string, secrets: readonly (string | undefined)[]): string {
  let shown = text.replace(/\/\/[^/\s@]+@/g, "//[hidden]@");
  for (const word of secrets.flatMap((secret) => String(secret ?? "").split(/\s/))) {
    if (word.length >= 6 && word !== "Bearer") shown = shown.replaceAll(word, "[hidden]");
  }
  return shown;
}
