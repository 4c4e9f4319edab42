/** As `JSON.parse`, but a whole number that a JavaScript number may not hold becomes a BigInt. */
export async function parseJson(text: string): Promise<unknown> {
  const value: unknown = JSON.parse(text);
  if (!/\d{16}/.test(text)) return value;
  const { parse } = await import("lossless-json");
  const parseNumber = (digits: string): number | bigint =>
    /^-?\d+$/.test(digits) && !Number.isSafeInteger(Number(digits))
      ? BigInt(digits)
      : Number(digits);
  return parse(text, undefined, { parseNumber, onDuplicateKey: ({ newValue }) => newValue });
}

function between(text: string, open: string, close: string): string {
  return text.slice(text.indexOf(open), text.lastIndexOf(close) + 1);
}

/**
 * The JSON in a reply, which may stand in a code fence or between sentences. A fence ends at the
 * last backticks or at those that start a line, so those inside a string do not end it.
 */
export async function findJson(text: string): Promise<{ value: unknown } | undefined> {
  const fence = /```[a-z]*([\s\S]*)```/i.exec(text)?.[1] ?? "";
  // Of several blocks, the last is the likeliest to be the answer and not a draft or an example.
  const blocks = [...text.matchAll(/```[a-z]*\r?\n([\s\S]*?)\n *```/gi)].map(
    (match) => match[1] ?? "",
  );
  const spans = [between(text, "{", "}"), between(text, "[", "]")];
  const outermost = spans.sort((a, b) => b.length - a.length)[0] as string;
  for (const candidate of [text, fence, ...blocks.reverse(), outermost]) {
    try {
      return { value: await parseJson(candidate) };
    } catch {
      // The next candidate is a narrower part of the text.
    }
  }
  return undefined;
}
