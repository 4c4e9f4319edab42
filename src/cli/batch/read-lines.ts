import { messageOf } from "../../core/errors.js";
import { roundedNumberIn } from "../chain/values.js";
import { LONGEST_ROW, type Row, type Rows, rowTooLong } from "./rows.js";
import { refusal, type Snapshot } from "./snapshot.js";

const ONE_A_LINE = "JSON Lines has one whole value on each line. Convert it with: jq -c '.[]'";

function toRow(line: number, text: string): Row {
  try {
    const value: unknown = JSON.parse(text);
    const rounded = roundedNumberIn(text);
    if (rounded === undefined) return { line, value };
    return { line, value, problem: `The number ${rounded} would lose digits. Put it in quotes.` };
  } catch (error) {
    return { line, value: text, problem: `It is not JSON (${messageOf(error)}).` };
  }
}

async function* linesOf(file: Snapshot): AsyncGenerator<[number, string]> {
  let number = 1;
  let rest = "";
  for await (const piece of file.text()) {
    const lines = (rest + piece).split("\n");
    if ((lines[0] as string).length > LONGEST_ROW) throw rowTooLong(file.name, number, ONE_A_LINE);
    rest = lines.pop() as string;
    for (const line of lines) yield [number++, line];
  }
  yield [number, rest];
}

/** Reads JSON Lines. `start` is the beginning of its text. */
export function readLines(file: Snapshot, start: string): Rows {
  const isList = /\.json$/i.test(file.name) && /^\s*\[[^\n]*\s*$/.test(start);
  if (isList || /^\s*(\[|\{|\[\s*\{.*,)\s*\n/.test(start)) {
    throw refusal(`${file.name} is one JSON document. ${ONE_A_LINE}`);
  }
  return {
    async *read() {
      for await (const [line, text] of linesOf(file)) {
        if (text.trim() !== "") yield toRow(line, text.trim());
      }
    },
  };
}
