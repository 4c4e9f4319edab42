import { join } from "node:path";
import { expect } from "vitest";
import { feedFor } from "../../src/cli/batch/feed.js";
import { openInput } from "../../src/cli/batch/input.js";
import { folderWith } from "../flowfile/support.js";
import { collect } from "../support/harness.js";

/** What the flow would get for each row, or why that row fails. */
export async function inputs(content, options: Record<string, never> | object = {}) {
  const { name = "rows.csv", schema, ...hints } = options as Record<string, never>;
  const input = await openInput(join(folderWith({ [name]: content }), name), hints);
  try {
    const feed = feedFor(input, hints.column, schema);
    const rows = await collect(input.read());
    expect(input.total).toBe(rows.length);
    return rows.map((row) => {
      try {
        return row.problem ? `line ${row.line}: ${row.problem}` : feed.inputOf(row);
      } catch (error) {
        return `line ${row.line}: ${error.message}`;
      }
    });
  } finally {
    await input.close();
  }
}

/** What the command says about how it read the file. */
export async function remarks(content, hints = {}, name = "rows") {
  const input = await openInput(join(folderWith({ [name]: content }), name), hints);
  await input.close();
  return input.remarks.join(" ");
}
