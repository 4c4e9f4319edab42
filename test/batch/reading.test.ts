import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { feedFor } from "../../src/cli/batch/feed.js";
import { openInput } from "../../src/cli/batch/input.js";
import { folderWith } from "../flowfile/support.js";
import { collect } from "../support/harness.js";

/** What the flow would get for each row, or why that row fails. */
async function inputs(content, options: Record<string, never> | object = {}) {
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

const HEADER = "order_id,text,total";
const BODY = '007,"“Café”, €2; ""yes""",1\n008,"two\nlines",2\n009,Where is it?,3\n';
const CLEAN = `${HEADER}\n${BODY}`;
const ROWS = [
  { order_id: "007", text: '“Café”, €2; "yes"', total: "1" },
  { order_id: "008", text: "two\nlines", total: "2" },
  { order_id: "009", text: "Where is it?", total: "3" },
];
const delimitedBy = (delimiter) => CLEAN.replace(/,(?! )/g, delimiter);
const windows = (text) =>
  Buffer.from(text.replace("“", "\x93").replace("”", "\x94").replace("€", "\x80"), "latin1");

describe.each([
  ["a clean file", CLEAN],
  ["a byte-order mark", `\ufeff${CLEAN}`],
  ["UTF-16", Buffer.from(`\ufeff${delimitedBy("\t")}`, "utf16le")],
  ["big-endian UTF-16 without a mark", Buffer.from(CLEAN, "utf16le").swap16()],
  ["Windows-1252", windows(CLEAN)],
  ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["CR", CLEAN.replaceAll("\n", "\r")],
  ["no last line break", CLEAN.trimEnd()],
  ["semicolons", delimitedBy(";")],
  ["bars", delimitedBy("|")],
  ["spaces after the commas", delimitedBy(", ")],
  ["a sep= line", `sep=;\n${delimitedBy(";")}`],
  ["a title", `Tickets of March\n${CLEAN}`],
  ["a title with a comma", `Tickets, March\n\n${CLEAN}`],
  ["a padded title", `Tickets,,\nExported:,2024-03-01,\n,,\n${CLEAN}`],
  ["blank rows", `\n${HEADER}\n\n,,\n  \n${BODY}\n\n`],
  ["another case and spaces", ` Order ID ,TEXT,Total\n${BODY}`],
  ["trailing commas", CLEAN.replace(/(total|\d)\n/g, "$1,\n")],
  ["a repeated header", CLEAN.replace("009", `${HEADER}\n009`)],
  [
    "all at once",
    windows(
      `Export, March\n\nOrder ID; TEXT; total\n\n${BODY.replace(/,(?! )/g, ";")}`.replaceAll(
        "\n",
        "\r\n",
      ),
    ),
  ],
])("%s", (_, content) => {
  test("gives the same rows, whole or by column", async () => {
    expect(await inputs(content)).toEqual(ROWS);
    expect(await inputs(content, { column: "Text" })).toEqual(ROWS.map(({ text }) => text));
  });
});

test("any cells come back as they were written, wherever the file is cut into pieces", async () => {
  const cell = fc.string({ unit: fc.constantFrom(...'a é€😀,;\t\n"|'), maxLength: 8 });
  const rows = fc.array(fc.tuple(cell, cell), { minLength: 1, maxLength: 8 });
  const quote = (text) => `"${text.replaceAll('"', '""')}"`;
  await fc.assert(
    fc.asyncProperty(
      rows,
      fc.constantFrom(",", ";", "\t"),
      fc.nat(60),
      async (given, sep, shift) => {
        const all = [["x".repeat(65_470 + shift), ""], ...given].map(([a, b], n) => ({
          n: `${n}`,
          a,
          b,
        }));
        const lines = all.map(({ n, a, b }) => [n, quote(a), quote(b)].join(sep));
        const text = [["n", "a", "b"].join(sep), ...lines].join("\n").replaceAll("\n", "\r\n");
        expect(await inputs(text)).toEqual(all);
      },
    ),
    { numRuns: 25 },
  );
});

describe("one column", () => {
  test("commas in its text are just commas", async () => {
    const text = 'text\nHello, you\nBye\n"Yes, sure"\nA 5" disk';
    const expected = ["Hello, you", "Bye", "Yes, sure", 'A 5" disk'];
    expect(await inputs(text, { column: "text" })).toEqual(expected);
    expect(await inputs(`Our tickets\n${text}`, { column: "text" })).toEqual(expected);
    expect(await inputs(text)).toEqual(expected.map((text) => ({ text })));
  });

  test.each(["text\nHello, you\nBye, now", "Our tickets\n\ntext\nHello", "Tickets\n\ntext\nHello"])(
    "where it could be a title, the choice is the user's: %j",
    async (text) => {
      await expect(inputs(text)).rejects.toThrow(
        /line 1 may be the header, or a title.*--header-line/,
      );
      expect(await inputs(text, { headerLine: 1 })).toHaveLength(2);
    },
  );
});

describe("a file that cannot be trusted is refused with the cause", () => {
  const mixed = Buffer.concat([Buffer.from("a,b\né,1\n"), Buffer.from("é,2", "latin1")]);
  test.each([
    ["", {}, /is empty/],
    ["a,b\n1,2", { column: "c" }, /no column "c"/],
    ["text,b\n1,2", { column: "txet" }, /Did you mean "text"/],
    ["message,kind\nHi,text\nHo,image", { column: "text" }, /no column "text"/],
    ["a,A\n1,2", {}, /:1: Columns 1 and 2 are both called/],
    ['a,b\n1,2\n"3,4\n5,6', {}, /:3: .*quote that is never closed/],
    ['a,b\n"1,2\n3,"four"\n5,6', {}, /:2: .*quote that is never closed/],
    [mixed, {}, /line 2 is UTF-8 and line 3 is not/],
    ["PK\x03\x04", {}, /is a workbook/],
    [`a,b\n1,2\n3,${"x".repeat(1024 ** 2 + 9)}`, {}, /:3: .*limit of 1 MiB/],
    [`{}\n"${"x".repeat(1024 ** 2)}"`, { name: "a.jsonl" }, /:2: .*limit of 1 MiB/],
    ['[\n  { "a": 1 }\n]', { name: "a.json" }, /one JSON document/],
    ["a,b\n1,2", { schema: { type: "string" } }, /takes text, so name a --column/],
    ["a,b\n1,2", { schema: { properties: { c: {} }, required: ["c"] } }, /needs a column "c"/],
  ])("case %#", async (content, options, message) => {
    await expect(inputs(content, options)).rejects.toThrow(message);
  });

  test("a file over the limit, without being read", async () => {
    const path = join(folderWith({ "big.csv": "" }), "big.csv");
    truncateSync(path, 1024 ** 3 + 1);
    await expect(openInput(path, {})).rejects.toThrow(/limit of 1 GiB/);
  });
});

test("a header of labels is not a title", async () => {
  expect(await inputs("Q:,A:\nHello,Hi")).toEqual([{ "q:": "Hello", "a:": "Hi" }]);
});

test("a row with too many or too few cells fails alone, with its line", async () => {
  expect(await inputs('a,b\n"1\n",2\n3,4,5\n6\n7,8')).toEqual([
    { a: "1\n", b: "2" },
    expect.stringMatching(/^line 4: It has 3 cells, but the header has 2/),
    expect.stringMatching(/^line 5: It has 1 cell, /),
    { a: "7", b: "8" },
  ]);
});

test("a file saved over while it is being run is read as it was", async () => {
  const path = join(folderWith({ "a.csv": "a,b\n1,2" }), "a.csv");
  const input = await openInput(path, {});
  writeFileSync(path, "a,b\n3,4\n5,6");
  expect(await collect(input.read())).toEqual([{ line: 2, value: { a: "1", b: "2" } }]);
  await input.close();
});

test("another encoding can be named", async () => {
  const bytes = Buffer.from("a,b\n\xe4\xe0,1", "latin1");
  expect(await inputs(bytes, { encoding: "windows-1251" })).toEqual([{ a: "да", b: "1" }]);
});

test("the flow's input schema names and types the cells, and a doubtful number is refused", async () => {
  const properties = {
    orderId: { type: "string" },
    total: { type: "number" },
    paid: { type: "boolean" },
  };
  const schema = { type: "object", properties, required: ["orderId", "total"] };
  const text = "Order ID;Total;Paid\n007;12,5;Yes\n008;3.5;\n009;1.234;no\n010;n/a;no";
  expect(await inputs(text, { schema })).toEqual([
    { orderId: "007", total: 12.5, paid: true },
    { orderId: "008", total: 3.5 },
    expect.stringMatching(/^line 4: "Total" is "1.234", which may be thousands or decimals/),
    expect.stringMatching(/^line 5: "Total" must be a number/),
  ]);
});

test("JSON Lines gives each value as it is, and a bad line fails alone", async () => {
  const text =
    '\ufeff{"Text":"a","n":1}\r\n\r\n"plain"\n{oops\n{"id":12345678901234567890}\n{"text":"12345678901234567890"}';
  const bad = [
    expect.stringMatching(/^line 4: It is not JSON/),
    expect.stringMatching(/^line 5: .*lose digits/),
  ];
  const name = "rows.jsonl";
  const long = "12345678901234567890";
  expect(await inputs(text, { name })).toEqual([
    { Text: "a", n: 1 },
    "plain",
    ...bad,
    { text: long },
  ]);
  expect(await inputs(text, { name, column: "text" })).toEqual([
    "a",
    'line 3: It has no "text".',
    ...bad,
    long,
  ]);
});
