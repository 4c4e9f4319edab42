import { describe, expect, test } from "vitest";
import { load, mistakes } from "./support.js";

const MODEL = "model: openai/gpt-5\n";

test("every mistake is reported at once, in order, with its place and a suggestion", async () => {
  const text = `model: openai/gpt-5
flow:
  - agent: sorter
    instrutions: Sort it.
    output: { kind: [refund, help], total: nubmer }
    saveAs: sorted
    retry:
      attempts: 2
      timeout: 5s
  - template: |
      Dear customer,
      {{ memory.sortd }} and {{ input.knid | upcase }}
  - branch: memory.sorted.total > 100
    cases:
      yes: { tempalte: large }
      false: { sleep: soon }
`;
  expect(await mistakes(text)).toEqual([
    '4:5 This agent has no key "instrutions". Did you mean "instructions"?',
    '5:44 There is no type "nubmer". Did you mean "number"?',
    '9:7 "retry" has no key "timeout". It belongs in a step. Check its indentation.',
    '12:10 Nothing puts "sortd" in memory. Did you mean "sorted"?',
    '12:33 input has no field "knid". Did you mean "kind"?',
    '14:5 The condition can give "true", which has no case. Add one, or a fallback.',
    '15:7 The condition never gives "yes". The choices are "true" and "false".',
    '15:14 There is no kind of step "tempalte". Did you mean "template"?',
    expect.stringMatching(/^16:23 .*"90s".*not "soon"/),
  ]);
  await expect(load(text)).rejects.toThrow(/flow\.yaml:4:5: This agent .*\n.*flow\.yaml:5:44: /);
});

test.each([
  ["an empty file", "", /^1:1 A flow file is a map/],
  ["steps for flow", "steps: []", /^1:1 .* Did you mean "flow"/],
  [
    "a key indented too far",
    `${MODEL}flow:\n  agent:\n    instructions: Hi`,
    /^4:5 "instructions" is indented under "agent"/,
  ],
  [
    "a key indented too little",
    "flow:\n  loop: []\nuntil: output",
    /^3:1 .* belongs beside "loop"/,
  ],
  [
    "a loop's key in its body",
    "flow:\n  loop:\n    value: input\n    until: true",
    /^4:5 .* belongs beside "loop"/,
  ],
  [
    "a missing dash",
    "flow:\n  - value: input\n    template: x",
    /^3:5 .* both "value" and "template"/,
  ],
  ["a key given twice", "flow:\n  template: a\n  template: b", /^3:3 "template" is given twice/],
  ["a missing key", "flow:\n  ask: Sure?", /^2:3 This ask needs "fields"/],
  ["bare text as a step", "flow:\n  - ./code.ts#a", /^2:5 A step is a map such as "use: /],
  ["a tab", "flow:\n\ttemplate: a", /^2:1 .* tabs/],
  ["two documents", "flow: []\n---\nflow: []", /^2:1 .* one document/],
  ["a tag", "flow:\n  value: !input.done", /^2:10 .* Put the text in quotes/],
  ["an unquoted colon", "flow:\n  template: Dear: you", /^2:13 .* in quotes/],
  ["an unquoted template", "flow:\n  template: {{ input }}", /^2:13 Text that starts with \{\{/],
  [
    "an unquoted template with more",
    "flow:\n  template: {{ input }} and",
    /^2:\d+ Text that starts with \{\{/,
  ],
  ["text cut by a comment", "flow:\n  template: Order #{{ input }}", /^2:19 YAML drops the rest/],
  ["an unknown alias", "x-a: &first []\nflow: *frist", /^2:7 .* Did you mean "first"/],
  [
    "yes for true",
    "flow: { value: input, atMostOnce: yes }",
    /^1:35 .* true or false, but is "yes"/,
  ],
  ["a count of none", "flow: { loop: [], maxIterations: 0 }", /^1:34 .* at least 1/],
  [
    "a duration",
    "flow: { value: input, timeout: 5 mins later }",
    /^1:32 "timeout" must be milliseconds/,
  ],
  ["a choice", "flow: { parallel: [], onError: ignore }", /^1:32 .* "fail" or "collect"/],
  ["a variable", "flow:\n  template: Hi {{ inptu }}", /^2:19 .* Did you mean "input"/],
  [
    "a variable under if",
    "flow:\n  template: a {% if memroy.x %}b{% endif %}",
    /^2:21 .* "memory"/,
  ],
  [
    "a bare field",
    "input: { name: string }\nflow:\n  template: Hi {{ name }}",
    /^3:19 .* "input.name"/,
  ],
  [
    "a field of a reply",
    `${MODEL}flow: [{ agent: a }, { value: input.text }]`,
    /^2:31 input is text/,
  ],
  [
    "a field of an item",
    "input: [{ id: string }]\nflow: { forEach: { value: input.di } }",
    /^2:27 .* "id"/,
  ],
  ["input in until", "flow: { loop: [], until: input.ok }", /^1:26 .* Did you mean "output"/],
  ["the environment", "flow:\n  template: Key {{ env.KEY }}", /^2:20 .* no secret gets stored/],
  ["a filter", "flow:\n  template: A {{ input | upcas }}", /^2:15 .* Did you mean "upcase"/],
  ["an include", "flow:\n  template: A {% include '.env' %}", /^2:15 Templates cannot read files/],
  [
    "a filter that evaluates text",
    "flow:\n  template: A {{ input | where_exp:'x',input }}",
    /no filter "where_exp"/,
  ],
  ["an open brace", "flow:\n  template: A {{ input", /^2:15 The template cannot be read/],
  ["= for ==", "flow: { value: input.a = 1 }", /^1:24 .* Compare with ==/],
  ["and for &&", "flow: { value: input.a and input.b }", /Use &&/],
  ["a function", "flow:\n  value: input.startWith('a')", /Did you mean "startsWith"/],
  ["braces in an expression", 'flow: { value: "{{ input }}" }', /without \{\{ \}\}/],
  ["a schema keyword", "input: { type: string, minLenght: 2 }\nflow: []", /^1:24 .* "minLength"/],
  [
    "a default of the wrong type",
    "flow: { ask: A, fields: { ok: boolean }, timeout: 1, default: { ok: no } }",
    /^1:69 "ok" must be true or false/,
  ],
  [
    "a default with no deadline",
    "flow: { ask: A, fields: { ok: boolean }, default: { ok: true } }",
    /Add a timeout/,
  ],
  ["text for a list", "input: string\nflow: { forEach: [] }", /^2:7 forEach needs a list/],
  [
    "a reply as a condition",
    `${MODEL}flow: { loop: [], until: { agent: a } }`,
    /^2:26 .* true or false/,
  ],
  ["exitLoop outside a loop", "flow: { exitLoop: input }", /^1:9 .* not inside a loop/],
  ["no model", "flow: { agent: a }", /^1:7 This step needs "model/],
  ["a provider", "model: opnai/x\nflow: [{ agent: a }, { agent: b }]", /^1:8 .* "openai"/],
  [
    "an unset variable",
    "model: openai/$" + "{FLOW_TEST_UNSET}\nflow: { agent: a }",
    /^1:17 FLOW_TEST_UNSET is not set/,
  ],
  [
    "a route",
    `${MODEL}flow: { branch: { router: { help: h } }, cases: { hlep: [] } }`,
    /^2:51 .* Did you mean "help"/,
  ],
  [
    "a server",
    `${MODEL}mcp: { files: { command: x } }\nflow: { agent: a, mcp: [file] }`,
    /^3:25 .* "files"/,
  ],
  ["a server without an address", "mcp: { files: {} }\nflow: []", /^1:8 .*command.*url/],
  [
    "a tool that is none",
    `${MODEL}flow: { agent: a, tools: [./code.ts#seven] }`,
    /^2:27 .*"seven"/,
  ],
  ["a step that is none", "flow: { use: ./code.ts#seven }", /^1:7 .* not a number/],
  ["an export", "flow: { use: ./code.ts#sevne }", /^1:14 .* Did you mean "seven"/],
  ["a file", "flow: { use: ./gone.yaml }", /^1:14 There is no file .*gone\.yaml/],
  ["a file that uses itself", "flow: { use: ./flow.yaml }", /^1:14 .*flow\.yaml uses flow\.yaml/],
  [
    "a node",
    "flow: { graph: { start: one, nodes: { one: [] }, edges: [{ from: one, to: oen }] } }",
    /^1:75 .* "one"/,
  ],
  [
    "a node that nothing reaches",
    "flow: { graph: { start: a, nodes: { a: [], b: [] }, edges: [] } }",
    /nothing leads to "b"/,
  ],
])("%s is one mistake", async (_, text, expected) => {
  expect(await mistakes(text, { seven: 7 })).toEqual([expect.stringMatching(expected)]);
});

test("a used file's mistakes carry its name, and it shares the memory", async () => {
  const files = { "part.yaml": "flow:\n  template: A {{ memory.kept }} {{ memory.lost }}" };
  const text = "flow: [{ value: input, saveAs: kept }, { use: part.yaml }]";
  expect(await mistakes(text, {}, files)).toEqual([
    expect.stringMatching(/^part\.yaml:2:36 Nothing puts "lost" in memory/),
  ]);
});

test("a field called type is a field", async () => {
  const flow = await load(
    "input: { type: string, description: string }\nflow: { value: input.type }",
  );
  expect(await flow.run({ type: "a", description: "b" })).toBe("a");
});

describe("limits", () => {
  const levels = (first, next) =>
    Array.from({ length: 30 }, (_, i) => `x-${i}: &a${i} ${i ? next(`*a${i - 1}`) : first}`).join(
      "\n",
    );

  test.each([
    ["a large file", `flow: []\n#${"x".repeat(1024 ** 2)}`, /limit of 1 MiB/],
    ["a long list", `flow: [${"a,".repeat(500_000)}]`, /limit of 100,000 values/],
    ["deep indentation", `flow:\n  ${"- ".repeat(20_000)}a`, /100 levels/],
    ["an alias bomb", levels("[]", (a) => `[${a}, ${a}, ${a}]`), /limit of 100,000 values/],
    ["a merge bomb", levels("{ k: 1 }", (a) => `{ <<: [${a}, ${a}] }`), /limit of 100,000 values/],
    [
      "a long text repeated",
      `x-a: &a ${"x".repeat(200_000)}\nflow: [${"*a,".repeat(99)}]`,
      /10 MB/,
    ],
    ["an alias inside its anchor", "flow: &a [*a]", /No anchor &a ends before/],
    ["deep nesting", `flow: ${"[".repeat(200)}${"]".repeat(200)}`, /100 levels/],
    ["very deep nesting", `flow: ${"[".repeat(20_000)}${"]".repeat(20_000)}`, /100 levels/],
  ])("%s is refused", async (_, text, expected) => {
    expect((await mistakes(text))[0]).toMatch(expected);
  });

  test("files that multiply each other are refused", async () => {
    const file = (i) =>
      i < 30 ? `flow: [{ use: ${i + 1}.yaml }, { use: ${i + 1}.yaml }]` : "flow: []";
    const files = Object.fromEntries(Array.from({ length: 31 }, (_, i) => [`${i}.yaml`, file(i)]));
    expect(await mistakes(file(0), {}, files)).toEqual([expect.stringMatching(/10,000 steps/)]);
  });

  test("the search ends at a hundred mistakes", async () => {
    expect(await mistakes(`flow:\n${"  - nothing\n".repeat(500)}`)).toHaveLength(100);
  });
});

describe("files as people save them", () => {
  const text = "flow:\n  template: |\n    “Café” costs €{{ input }}\n    Bye\n";
  const windows = text.replace("“", "\x93").replace("”", "\x94").replace("€", "\x80");

  test.each([
    ["a byte-order mark", `\ufeff${text}`],
    ["CRLF", text.replaceAll("\n", "\r\n")],
    ["CR", text.replaceAll("\n", "\r")],
    ["UTF-16", Buffer.from(`\ufeff${text}`, "utf16le")],
    ["big-endian UTF-16", Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
    ["Windows-1252", Buffer.from(windows, "latin1")],
    [
      "JSON with tabs",
      JSON.stringify({ flow: { template: "“Café” costs €{{ input }}\nBye\n" } }, null, "\t"),
    ],
  ])("%s", async (_, content) => {
    expect(await (await load(content)).run(3)).toBe("“Café” costs €3\nBye\n");
  });

  test("a no-break space after a step's key is named", async () => {
    expect(await mistakes('flow:\n  - template:\u00a0"Hi"')).toEqual([
      expect.stringMatching(/no-break space/),
    ]);
  });

  test("mixed encodings and UTF-16 without a mark are refused", async () => {
    const mixed = Buffer.concat([Buffer.from("# é\n"), Buffer.from("# é\nflow: []", "latin1")]);
    expect(await mistakes(mixed)).toEqual([expect.stringMatching(/mixes encodings/)]);
    const unmarked = Buffer.from(text, "utf16le");
    expect(await mistakes(unmarked)).toEqual([expect.stringMatching(/encoding.*Save it as UTF-8/)]);
  });
});
