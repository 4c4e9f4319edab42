import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { openInput } from "../../src/cli/batch/input.js";
import { folderWith } from "../flowfile/support.js";
import { collect } from "../support/harness.js";
import { inputs, remarks } from "./support.js";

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
  ["big-endian UTF-16", Buffer.from(`\ufeff${CLEAN}`, "utf16le").swap16()],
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
    { numRuns: 10, seed: 18 },
  );
});

test("any table from a standard writer is read back cell for cell", async () => {
  const pieces = [
    ..."aB1 é€😀,;\t|\"'#=:\\\n\r\0",
    ', "',
    "\r\n",
    "text",
    "sep=;",
    "2024-03-01",
    '{"a": 1, "b": 2}',
  ];
  const cell = fc.oneof(
    fc.string({ unit: fc.constantFrom(...pieces), maxLength: 6 }),
    fc.string({ unit: "binary", maxLength: 4 }),
  );
  const table = fc
    .shuffledSubarray(["id", "text", "note", "total"], { minLength: 1 })
    .chain((header) => {
      const row = fc.array(cell, { minLength: header.length, maxLength: header.length });
      // Blank rows and repeats of the header are left out on purpose.
      const kept = row.filter((cells) => cells.join("").trim() && `${cells}` !== `${header}`);
      return fc.tuple(fc.constant(header), fc.array(kept, { maxLength: 6 }));
    });
  const writer = fc.record({ end: fc.constantFrom("\n", "\r\n"), quotesAll: fc.boolean() });
  await fc.assert(
    fc.asyncProperty(table, writer, async ([header, rows], { end, quotesAll }) => {
      const write = (text) =>
        quotesAll || /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
      const text = [header, ...rows].map((cells) => cells.map(write).join(",") + end).join("");
      // A file with no break but CRLF cannot be told from one that Windows converted.
      const isWindows = !/[\r\n]/.test(text.replaceAll("\r\n", ""));
      const read = (cell) => (isWindows ? cell.replaceAll("\r\n", "\n") : cell);
      expect(await inputs(text)).toEqual(
        rows.map((cells) => Object.fromEntries(header.map((name, i) => [name, read(cells[i])]))),
      );
    }),
    { numRuns: Number(process.env.PROPERTY_RUNS ?? 300), seed: 18 },
  );
});

describe("a clean file is read as written", () => {
  test.each([
    ["JSON", '{"lang": "en", "tier": 1, "open": true}'],
    ["quoted speech", 'I was told, "wait", then, later, nothing'],
  ])("with %s in a column, also below a title", async (_, text) => {
    const csv = `id,text\n${[1, 2, 3].map((id) => `${id},"${text.replaceAll('"', '""')}"\n`).join("")}`;
    const rows = ["1", "2", "3"].map((id) => ({ id, text }));
    expect(await inputs(csv)).toEqual(rows);
    expect(await inputs(`Export of March\n${csv}`)).toEqual(rows);
  });

  test("with a header that has dates, numbers or questions", async () => {
    expect(await inputs("2024-03-01,Why?\nid,text\n1,2")).toEqual([
      { "2024-03-01": "id", "why?": "text" },
      { "2024-03-01": "1", "why?": "2" },
    ]);
  });

  test("with cells under last columns that have no name", async () => {
    const csv = "id,text,,,\n1,Hi,,,\n2,Ho,,seen,\n";
    expect(await inputs(csv)).toEqual([
      { id: "1", text: "Hi", column_4: "" },
      { id: "2", text: "Ho", column_4: "seen" },
    ]);
    expect(await remarks(csv)).toMatch(/1 column without a name/);
    expect(await inputs("text,\nHi,\nHo,seen")).toHaveLength(2);
  });

  test("and says so if another delimiter would also do", async () => {
    expect(await inputs("tags\nred;green\nblue;black")).toHaveLength(2);
    const csv = "name;price, EUR\nmug;1,5";
    expect(await remarks(csv)).toMatch(/If ";" separates its cells, give --delimiter/);
    expect(await inputs(csv, { column: "name" })).toEqual(["mug"]);
    expect(await remarks(CLEAN)).toBe("");
  });
});

describe("a title above a header of years", () => {
  const table = "Region,2019,2020\nNorth,1,2\nSouth,3,4\nSource: the census,,\n";
  describe.each([",", ";"])("with %j", (delimiter) => {
    const read = (top, hints?) => inputs((top + table).replaceAll(",", delimiter), hints);
    const first = { region: "North", 2019: "1", 2020: "2" };

    test.each(["Population by region\n\n", "Population,,\n"])(
      "%j is never taken for the header",
      async (title) => {
        expect((await read(title))[0]).toEqual(first);
        expect((await read(title, { headerLine: 2 }))[0]).toEqual(first);
        expect((await read(title, { column: "region" }))[0]).toBe("North");
        expect((await read(`${title}\n`))[0]).toEqual(first);
      },
    );
  });
});

test("a table of three columns or more is found below any title", async () => {
  const titles = ["Report", "Spend over £25,000", "Health, March 2024", "Table 1: Spend; by area"];
  const labels = ["Supplier\nname", "2020", "Why?", "Amount (£)", "Value, net", "# of items"];
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.constantFrom(...titles), { minLength: 1, maxLength: 4 }),
      fc.shuffledSubarray(labels, { minLength: 2 }),
      fc.constantFrom(",", ";", "\t"),
      fc.boolean(),
      async (top, others, delimiter, isPadded) => {
        const header = ["id", ...others];
        const rows = ["1", "2", "3"].map((id) => [id, ...others.map(() => `Ann, ${id}`)]);
        const write = (cells) => cells.map((cell) => `"${cell}"`).join(delimiter);
        const padding = delimiter.repeat(isPadded ? others.length : 0);
        const lines = [
          ...top.map((title) => write([title]) + padding),
          ...[header, ...rows].map(write),
        ];
        const read = await inputs(lines.join("\n"));
        expect(read.map((row) => Object.values(row).sort())).toEqual(rows);
      },
    ),
    { numRuns: 60, seed: 18 },
  );
});

test.each([
  "Product tags\nred;green;blue\nblack;white;grey",
  "Name,\nAnn,absent\nBo,3\nCy,4",
  "Name of the customer,,\nAnn,Lee,Rome\nBo,Chan,Oslo",
  "Tags\nred;green;blue\n1;2;3",
  "Exported on 2024-03-01,by Ann\nid,text\n1,Hi",
  "Tickets, March\n\nname,text\nAnn,Hi",
  "Report,March 2024\n\nid,text\n1,Hi",
  "Source,Treasury,,\nid,name,city,total\n1,Ann,Rome,2",
])("a valid file never loses a line that may be a row or its header: %j", async (text) => {
  await expect(inputs(text)).rejects.toThrow(/line 1 may be the header.*--header-line/);
});

test.each([
  "Name,,City\nAnn,Lee,Rome\nBo,Chan,Oslo",
  "Name,City,,,\nAnn,Rome,a,b,c\nBo,Oslo,d,e,f",
  "Name,\nAnn,3\nBo,4",
  "Tags\nred;green\nblue;black",
  "Emails\na@x.org|b@x.org\nc@x.org|d@x.org",
  "SQL\nselect 1;\nselect 2;",
  "Region,2024-03-01\n\nNorth,5\nSouth,6",
  "# of items,Name\nnone,Ann\n4,Bo",
  "Task,Due 2024-03-01\nWash,yes\n3,no",
])("a valid file keeps its rows under a sparse or odd header: %j", async (text) => {
  const rows = text.split(/\n+/).slice(1);
  expect((await inputs(text)).map((row) => Object.values(row).join())).toEqual(rows);
});

test.each([
  "Exported,2024-03-01\nid,text\n1,Hi",
  "# Made on 2024-03-01, by Ann\nid,text\n1,Hi",
  "Report,,\nGenerated,2024-03-01,\nid,text,\n1,Hi,",
  "tickets.csv\nid;text\n1;Hi",
])("a note above the header is left out: %j", async (text) => {
  expect(await inputs(text)).toEqual([{ id: "1", text: "Hi" }]);
});

test("what was left out or assumed is said", async () => {
  expect(await remarks(`Tickets\n${CLEAN}`)).toMatch(/Took line 2 as the header/);
  expect(await remarks(CLEAN + CLEAN)).toMatch(/Left out 1 repeat of the header/);
  expect(await remarks("a,b\n1,2\n,\n3,4")).toMatch(/Left out blank rows.* line 4/);
  expect(await remarks(windows(CLEAN))).toMatch(/Windows-1252.*--encoding/);
  expect(await remarks('{"rows":[{"a":1}]}', {}, "a.json")).toMatch(/whole file as one row/);
});

test("a JSON array gives its items, however it is laid out and wherever it is cut", async () => {
  const items = fc.array(fc.jsonValue({ stringUnit: fc.constantFrom(...'a "\\[]{},\n€') }));
  const lossless = items.filter((values) => !/\d{16}/.test(JSON.stringify(values)));
  await fc.assert(
    fc.asyncProperty(
      lossless,
      fc.constantFrom(0, 2, "\t"),
      fc.nat(40),
      async (values, indent, shift) => {
        const text = JSON.stringify(["x".repeat(65_500 + shift), ...values], null, indent);
        const saved = text.replaceAll("\n", shift % 2 ? "\r\n" : "\n");
        expect(await inputs(saved, { name: "rows.json" })).toEqual(JSON.parse(text));
      },
    ),
    { numRuns: 30, seed: 18 },
  );
});

test("an item of an array fails alone, with its line, and lines of arrays stay rows", async () => {
  expect(
    await inputs('[\n{"n":1},\n{"n":12345678901234567890},\n{n:3},\n]', { name: "a.txt" }),
  ).toEqual([
    { n: 1 },
    expect.stringMatching(/^line 3: .*lose digits/),
    expect.stringMatching(/^line 4: It is not JSON/),
  ]);
  expect(await inputs("[1]\n[2]", { name: "a.json" })).toEqual([[1], [2]]);
  expect(await inputs("[1,2]\n", { name: "a.jsonl" })).toEqual([[1, 2]]);
  expect(await inputs("[[1],\n[2]\n]", { name: "a.json" })).toEqual([[1], [2]]);
  expect(await inputs("[\n[1]\n]", { name: "a.json" })).toEqual([[1]]);
  expect(await inputs('["a","b"]', { name: "piped" })).toEqual(["a", "b"]);
  expect(await inputs('[1\n{"a":1}', { name: "a.jsonl" })).toEqual([
    expect.stringMatching(/^line 1: It is not JSON/),
    { a: 1 },
  ]);
  expect(await inputs("[]", { name: "a.json" })).toEqual([]);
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
    [mixed, {}, /mixes encodings/],
    [Buffer.concat([Buffer.from("a\n€5\n"), Buffer.from("é", "latin1")]), {}, /mixes encodings/],
    ['{"rows":[{"a":1},\n{"a":2}\n]}', { name: "a.json" }, /an object over several lines/],
    [Buffer.from("a,b\n1,Привет\n2,你好").subarray(0, -1), {}, /is damaged/],
    ['// March\n[\n{ "a": 1 }\n]', { name: "a.json" }, /starts with a comment/],
    ['```json\n{ "a": 1 }\n```', { name: "a.jsonl" }, /Markdown fence/],
    [Buffer.from(CLEAN, "utf16le").swap16(), {}, /--encoding, such as utf-16le/],
    [windows(CLEAN), { encoding: "utf-8" }, /not valid utf-8/],
    [Buffer.from("d0cf11e0a1b1", "hex"), {}, /an \.xls workbook, or has a password/],
    ["a,b\n1,2", { sheet: "One" }, /no workbook/],
    ["PK\x03\x04", {}, /is a workbook/],
    [`a,b\n1,2\n3,${"x".repeat(1024 ** 2 + 9)}`, {}, /:3: .*limit of 1 MiB/],
    [`{}\n"${"x".repeat(1024 ** 2)}"`, { name: "a.jsonl" }, /:2: .*limit of 1 MiB/],
    ['{\n  "rows": []\n}', { name: "a.json" }, /an object over several lines/],
    ['[\n  { "a": 1 },\n  { "a"', { name: "a.json" }, /cut short/],
    ['[{ "a": 1 },\n{ "a": "x }\n]', { name: "a.json" }, /:2: A quote is never closed/],
    ["[\n1\n]\n[\n2\n]", { name: "a.json" }, /:4: There is more after the array/],
    [`[1,\n"${"x".repeat(1024 ** 2)}"]`, { name: "a.json" }, /:2: .*limit of 1 MiB/],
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
  expect(await inputs('a,b\n"1\n",2\na,b,5\n6\n7,8')).toEqual([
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

test("Windows-1252 is read where some of its bytes would pass for UTF-8", async () => {
  expect(await inputs(Buffer.from("a\ndéjà\x85à\xa0Paris", "latin1"))).toEqual([
    { a: "déjà…à\xa0Paris" },
  ]);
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
