import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32, deflateRawSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { openInput } from "../../src/cli/batch/input.js";
import { batonflow, folderWith } from "../flowfile/support.js";
import { collect } from "../support/harness.js";
import { inputs, remarks } from "./support.js";

/** `claimed` is the size that every part declares, where that is to be a lie. */
function zip(parts, claimed?) {
  const [u16, u32] = [Uint16Array, Uint32Array].map(
    (Type) =>
      (...all) =>
        Buffer.from(new Type(all).buffer),
  );
  let [body, index] = [Buffer.alloc(0), Buffer.alloc(0)];
  for (const [path, text] of Object.entries<string>(parts)) {
    const packed = deflateRawSync(text);
    const sizes = u32(crc32(text), packed.length, claimed ?? Buffer.byteLength(text));
    const head = Buffer.concat([u16(20, 0, 8, 0, 33), sizes, u16(path.length, 0)]);
    const name = Buffer.from(path);
    index = Buffer.concat([
      index,
      u32(0x02014b50),
      u16(20),
      head,
      u16(0, 0, 0),
      u32(0, body.length),
      name,
    ]);
    body = Buffer.concat([body, u32(0x04034b50), head, name, packed]);
  }
  const count = Object.keys(parts).length;
  return Buffer.concat([
    body,
    index,
    u32(0x06054b50),
    u16(0, 0, count, count),
    u32(index.length, body.length),
    u16(0),
  ]);
}

const FORMATS = {
  date: 14,
  moment: 22,
  time: 20,
  elapsed: 46,
  percent: 9,
  padded: 164,
  coded: 165,
};
const number = (value, format?) => ({
  xml: `<c s="${Object.keys(FORMATS).indexOf(format) + 1}"><v>${value}</v></c>`,
});

/** A cell is text, or the XML of its element. A sheet whose name starts with a dot is hidden. */
function partsOf(sheets, properties = "") {
  const link = (id, type, target) =>
    `<Relationship Id="${id}" Type="x/${type}" Target="${target}"/>`;
  const cell = (given) => given.xml ?? `<c t="inlineStr"><is><t>${given}</t></is></c>`;
  const names = Object.keys(sheets);
  const list = names.map(
    (name, i) => `<sheet name="${name}" r:id="s${i}"${name[0] === "." ? ' state="hidden"' : ""}/>`,
  );
  const links = [
    ...names.map((_, i) => link(`s${i}`, "worksheet", `/xl/sheet${i}.xml`)),
    link("a", "styles", "styles.xml"),
    link("b", "sharedStrings", "strings.xml"),
  ];
  const styles = [0, ...Object.values(FORMATS)].map((id) => `<xf numFmtId="${id}"/>`);
  return {
    "_rels/.rels": link("w", "officeDocument", "xl/workbook.xml"),
    "xl/_rels/workbook.xml.rels": `<Relationships>${links.join("")}</Relationships>`,
    "xl/workbook.xml": `<workbook><workbookPr ${properties}/><sheets>${list.join("")}</sheets></workbook>`,
    "xl/styles.xml": `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/>
      <numFmt numFmtId="165" formatCode="&quot;A-&quot;000"/></numFmts><cellXfs>${styles.join("")}</cellXfs></styleSheet>`,
    "xl/strings.xml": `<x:sst xmlns:x="x"><x:si><x:r><x:t>Bold </x:t></x:r><x:r><x:t>&amp; plain_x000D_
</x:t></x:r><x:rPh><x:t>guide</x:t></x:rPh></x:si></x:sst>`,
    ...Object.fromEntries(
      names.map((name, i) => [
        `xl/sheet${i}.xml`,
        `<sheetData>${sheets[name].map((row) => `<row>${row.map(cell).join("")}</row>`).join("")}</sheetData>`,
      ]),
    ),
  };
}
const workbook = (sheets, properties?) => zip(partsOf(sheets, properties));

test.each([
  ["007", "007"],
  [" =1+1 ", " =1+1 "],
  [number(7, "padded"), "00007"],
  [number(7, "coded"), "A-007"],
  [number(45352, "date"), "2024-03-01"],
  [number(45352.39583333333, "moment"), "2024-03-01T09:30:00"],
  [number(0.39583333333, "time"), "09:30:00"],
  [number(1.5, "elapsed"), "36:00:00"],
  [number(0.15, "percent"), "0.15"],
  [number(0.1 + 0.2), "0.3"],
  [number("12345678901234567890"), "12345678901234567890"],
  [{ xml: '<c t="d"><v>2024-03-01T00:00:00</v></c>' }, "2024-03-01"],
  [{ xml: '<c t="b"><v>1</v></c>' }, "TRUE"],
  [{ xml: '<c t="e"><f>NA()</f><v>#N/A</v></c>' }, "#N/A"],
  [{ xml: "<c><f>1+1</f><v>2</v></c>" }, "2"],
  [{ xml: '<c t="str"><f>""</f><v></v></c>' }, ""],
  [{ xml: '<c t="s"><v>0</v></c>' }, "Bold & plain\n"],
])("the cell %j reads as %j", async (cell, text) => {
  const file = workbook({
    One: [
      ["id", "cell"],
      ["1", cell],
    ],
  });
  expect(await inputs(file)).toEqual([{ id: "1", cell: text }]);
});

test("dates counted from 1904 are the same days, and a field without a JSON type gets a Date", async () => {
  const file = workbook({ One: [["day"], [number(45352 - 1462, "date")]] }, 'date1904="1"');
  expect(await inputs(file)).toEqual([{ day: "2024-03-01" }]);
  for (const day of [{}, { anyOf: [{}, { type: "null" }] }]) {
    const schema = { type: "object", properties: { day } };
    expect(await inputs(file, { schema })).toEqual([{ day: new Date("2024-03-01") }]);
  }
});

test("a table that starts in a later column has no columns before it", async () => {
  const rows = [
    ["", "", "id", "text"],
    ["", "", "1", "Hi"],
  ];
  expect(await inputs(workbook({ One: rows }))).toEqual([{ id: "1", text: "Hi" }]);
});

test("a title, blank rows and gaps are read as in CSV, and an uncalculated formula fails its row", async () => {
  const file = workbook({
    One: [
      ["Tickets of March"],
      [],
      ["Order ID", "Text", "Note"],
      [number(1), { xml: '<c r="C4" t="inlineStr"><is><t>late</t></is></c>' }],
      [""],
      [number(2), { xml: '<c r="B6"><f>A6</f><v/></c>' }],
      [number(3)],
    ],
  });
  expect(await inputs(file)).toEqual([
    { order_id: "1", text: "", note: "late" },
    expect.stringMatching(/^line 6: Cell B6 is a formula that was never calculated/),
    { order_id: "3", text: "", note: "" },
  ]);
  expect(await remarks(file)).toMatch(/Took line 3 as the header/);
});

describe("sheets", () => {
  const sheet = (text) => [["text"], [text]];

  test("the only visible one with cells is read, and among several the user chooses", async () => {
    const one = workbook({ ".lists": sheet("hidden"), Empty: [], Data: sheet("a") });
    expect(await inputs(one)).toEqual([{ text: "a" }]);
    const two = workbook({ March: sheet("a"), April: sheet("b") });
    await expect(inputs(two)).rejects.toThrow(/"March".*"April".*--sheet/);
    expect(await inputs(two, { sheet: "april" })).toEqual([{ text: "b" }]);
    expect(await inputs(two, { sheet: "2" })).toEqual([{ text: "b" }]);
    await expect(inputs(two, { sheet: "Apirl" })).rejects.toThrow(/Did you mean "April"/);
  });

  test("each is a batch of its own, which a new sheet or a new file name does not restart", async () => {
    const folder = folderWith({
      "echo.yaml": "flow: { value: input }",
      "a.xlsx": workbook({ March: sheet("a") }),
      "b.xlsx": workbook({ April: sheet("a"), March: sheet("a") }),
      "a.csv": "text\na",
    });
    const isEarlier = async (...args) =>
      (await batonflow(folder, ["batch", "echo.yaml", ...args])).stderr.includes("earlier run");
    expect([await isEarlier("a.xlsx"), await isEarlier("a.csv")]).toEqual([false, false]);
    expect(await isEarlier("b.xlsx", "--name", "a.xlsx", "--sheet", "March")).toBe(true);
    expect(await isEarlier("b.xlsx", "--name", "a.xlsx", "--sheet", "April")).toBe(false);
    expect(await isEarlier("a.xlsx", "--name", "a.csv")).toBe(true);
  });
});

test("a workbook that is too large, lies about its size, is cut short or is none is refused", async () => {
  const parts = partsOf({ One: [["text"], ["a"]] });
  await expect(inputs(zip(parts, 2 ** 26))).rejects.toThrow(/unpacks to more than .* 256 MiB/);
  await expect(inputs(zip(parts, 10))).rejects.toThrow(/damaged.*too many bytes/);
  await expect(inputs(zip(parts).subarray(0, 300))).rejects.toThrow(/cut short/);
  await expect(inputs(zip({ "content.xml": "<a/>" }))).rejects.toThrow(/no \.xlsx workbook/);
  await expect(inputs(workbook({ One: [] }))).rejects.toThrow(/is empty/);
});

describe("results as a workbook", () => {
  async function written(files, input) {
    const folder = folderWith(files);
    const ended = await batonflow(folder, ["batch", "f.mjs", input, "--out", "out.xlsx"]);
    const opened = await openInput(join(folder, "out.xlsx"), {});
    const rows = await collect(opened.read());
    await opened.close();
    return { ...ended, rows };
  }

  test("keep dates, numbers and zeros, and no text becomes a formula or other text", async () => {
    const texts = ["=1+1", "@x", "007", "constructor", "__proto__", "_x005F_x0041_", "a\ufffd\nb"];
    const rows = texts.map((text) => [text, number(45352, "date"), number(7, "padded")]);
    const { rows: read } = await written(
      {
        "f.mjs":
          "export default ({ text }) => text === '@x' ? new Date('2025-01-02T03:04:05Z') : text;",
        "in.xlsx": workbook({ One: [["text", "day", "id"], ...rows] }),
      },
      "in.xlsx",
    );
    const expected = texts.map((text) => text.replace("_x005F_", "_"));
    expect(read.map(({ value }) => value)).toMatchObject(
      expected.map((text) => ({
        text,
        day: "2024-03-01",
        id: "00007",
        status: "FINISHED_NORMAL",
        result: text === "@x" ? "2025-01-02T03:04:05" : text,
      })),
    );
    expect(Object.fromEntries(read[1].typed)).toMatchObject({
      text: undefined,
      day: { value: 45352 },
      id: { value: 7, format: "00000" },
      result: { date: new Date("2025-01-02T03:04:05Z") },
    });
  });

  test("say when a cell is too long for a spreadsheet", async () => {
    const files = { "f.mjs": "export default () => 'x'.repeat(40_000);", "in.csv": "text\na" };
    const { rows, stderr } = await written(files, "in.csv");
    expect(rows[0].value.result).toMatch(/^x{32761} \[cut\]$/);
    expect(stderr).toMatch(/Cut 1 cell .*--out results\.jsonl/);
  });

  test("leave no half-written workbook when the process dies", async () => {
    const folder = folderWith({
      "f.mjs": "export default () => process.exit(9);",
      "in.csv": "a\n1",
    });
    const args = ["batch", "f.mjs", "in.csv", "--out", "out.xlsx"];
    expect((await batonflow(folder, args)).code).toBe(9);
    expect(existsSync(join(folder, "out.xlsx"))).toBe(false);
    writeFileSync(join(folder, "f.mjs"), "export default () => 1;");
    await batonflow(folder, [...args, "--name", "again"]);
    expect(readdirSync(folder).filter((name) => name.includes("out.xlsx"))).toEqual(["out.xlsx"]);
    expect(readFileSync(join(folder, "out.xlsx"), "latin1")).toMatch(/^PK/);
  });
});
