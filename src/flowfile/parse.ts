import {
  CST,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  type ParsedNode,
  parseDocument,
  type YAMLMap,
} from "yaml";
import { isPlainObject } from "../core/plain.js";
import { suggest } from "../core/spelling.js";
import { type Source, Value } from "./source.js";

const MOST_VALUES = 100_000;
const MOST_TEXT = 10_000_000;
const DEEPEST = 100;

const QUOTE_TEMPLATE = "Text that starts with {{ must be in quotes, or YAML reads it as a map.";
const TOO_DEEP = `The file is nested more than ${DEEPEST} levels deep. Move a part into a file of its own.`;
const TOO_LARGE =
  "The file passes the limit of 100,000 values or 10 MB of text, counting what its aliases repeat.";

/** What to say in place of the parser's own words, by its error code. */
const ADVICE: Record<string, string> = {
  BLOCK_AS_IMPLICIT_KEY:
    'A second key starts inside this value. Put text that contains ": " in quotes, and line up keys that belong together.',
  MULTIPLE_DOCS:
    "A flow file holds one document. Remove this --- or move the rest to another file.",
  RESOURCE_EXHAUSTION: TOO_DEEP,
  TAB_AS_INDENT: "YAML cannot be indented with tabs. Use spaces.",
  TAG_RESOLVE_FAILED: "YAML reads a leading ! as a tag. Put the text in quotes.",
};

class LimitReached extends Error {}

/** A value with what it would weigh if its aliases were written out. */
interface Weighed {
  value: Value;
  values: number;
  text: number;
  depth: number;
}

/** Turns YAML nodes into values. An alias shares its anchor's value, and is charged its weight. */
class Reader {
  private readonly anchors = new Map<string, Weighed>();
  private values = 0;
  private text = 0;
  private deepest = 0;

  constructor(private readonly source: Source) {}

  read(node: ParsedNode | null, near: number, depth: number): Value {
    if (!node) return new Value(this.source, null, near, near);
    const [start, end] = node.range;
    if (isAlias(node)) {
      const anchor = this.anchors.get(node.source);
      if (!anchor) {
        const hint = suggest(node.source, [...this.anchors.keys()]);
        this.source.giveUp(start, `No anchor &${node.source} ends before this alias. ${hint}`);
        return new Value(this.source, null, start, end);
      }
      this.charge(start, anchor.values, anchor.text, depth + anchor.depth);
      const { value } = anchor;
      return new Value(this.source, value.data, value.start, value.end, value.members);
    }
    const before = { values: this.values, text: this.text, deepest: this.deepest };
    this.deepest = depth;
    this.charge(start, 1, isScalar(node) ? end - start : 0, depth);
    const value = this.build(node, depth);
    if (node.anchor) {
      const [values, text] = [this.values - before.values, this.text - before.text];
      this.anchors.set(node.anchor, { value, values, text, depth: this.deepest - depth });
    }
    this.deepest = Math.max(this.deepest, before.deepest);
    return value;
  }

  private build(node: ParsedNode, depth: number): Value {
    const [start, end] = node.range;
    if (isMap(node)) {
      const members = this.readMembers(node, depth);
      const data = Object.fromEntries([...members].map(([key, member]) => [key, member.data]));
      return new Value(this.source, data, start, end, members);
    }
    if (!isSeq(node)) return new Value(this.source, isScalar(node) ? node.value : null, start, end);
    const items = node.items.map((item) => this.read(item as ParsedNode, start, depth + 1));
    const members = new Map(items.map((item, index) => [String(index), item]));
    const data = items.map((item) => item.data);
    return new Value(this.source, data, start, end, members);
  }

  private readMembers(map: YAMLMap.Parsed, depth: number): Map<string, Value> {
    const members = new Map<string, Value>();
    const own = new Set<string>();
    for (const { key, value } of map.items) {
      if (!isScalar(key)) {
        this.source.giveUp(map.range[0], isMap(key) ? QUOTE_TEMPLATE : "A key must be text.");
        continue;
      }
      // As it was typed: the keys 007 and 1.10 are not the numbers 7 and 1.1.
      const name = key.source;
      const member = this.read(value, key.range[1], depth + 1);
      member.keyStart = key.range[0];
      if (name === "<<" && key.type === "PLAIN") this.merge(member, members);
      else if (own.has(name)) {
        member.reportKey(`"${name}" is given twice. Remove one, or start a new step with "- ".`);
      } else members.set(name, member);
      own.add(name);
    }
    return members;
  }

  private merge(given: Value, members: Map<string, Value>): void {
    for (const map of Array.isArray(given.data) ? given.items : [given]) {
      if (!isPlainObject(map.data)) given.reportKey("<< takes a map or a list of maps.");
      else for (const [key, member] of map.members) if (!members.has(key)) members.set(key, member);
    }
  }

  private charge(offset: number, values: number, text: number, depth: number): void {
    this.values += values;
    this.text += text;
    this.deepest = Math.max(this.deepest, depth);
    if (depth <= DEEPEST && this.values <= MOST_VALUES && this.text <= MOST_TEXT) return;
    this.source.report(offset, depth > DEEPEST ? TOO_DEEP : TOO_LARGE);
    throw new LimitReached();
  }
}

function adviceFor(code: string, line: string): string | undefined {
  if (/(:|^\s*-)\s+\{[{%]/.test(line)) return QUOTE_TEMPLATE.replace("{{", "{{ or {%");
  if (/^\s*```/.test(line)) return "Remove the Markdown fence around the file.";
  if (/^\s*\/[/*]/.test(line)) return "A comment starts with #, and JSON has none.";
  if (/(^ *|[:-])\u00a0/.test(line))
    return "This line has a no-break space where YAML needs a plain one.";
  return ADVICE[code];
}

/** Parsing a megabyte of brackets or commas would take seconds. Counting them does not. */
function isWithinLimits(source: Source): boolean {
  let [depth, items, offset] = [0, 0, 0];
  for (const token of new Lexer().lex(source.text)) {
    if (token === "[" || token === "{") depth++;
    else if (token === "]" || token === "}") depth--;
    else if (token === "," || token === "-" || token === ":") items++;
    if (depth > DEEPEST || items > 2 * MOST_VALUES) {
      source.report(offset, depth > DEEPEST ? TOO_DEEP : TOO_LARGE);
      return false;
    }
    // The lexer's own markers are not in the text.
    if (token !== CST.DOCUMENT && token !== CST.SCALAR) offset += token.length;
  }
  return true;
}

/** Reads YAML, and so JSON. Gives nothing when the mistakes it reports leave no sound structure. */
export function parse(source: Source): Value | undefined {
  const { text, problems } = source;
  const before = problems.count;
  if (!isWithinLimits(source)) return undefined;
  // Duplicate keys are found by the reader: the parser's own check is quadratic.
  const document = parseDocument(text, { prettyErrors: false, uniqueKeys: false, schema: "core" });
  const tags = document.warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED");
  const reported = new Set<number>();
  // A tab throws every later line out, so those mistakes would be the tab's.
  const tabs = document.errors.filter(({ code }) => code === "TAB_AS_INDENT");
  for (const { code, message, pos } of tabs.length > 0 ? tabs : [...document.errors, ...tags]) {
    const lineStart = text.lastIndexOf("\n", pos[0] - 1) + 1;
    if (reported.has(lineStart)) continue;
    reported.add(lineStart);
    const [line = ""] = text.slice(lineStart).split("\n", 1);
    const spare = `${message}. Check the indentation, quotes and brackets here.`;
    source.report(pos[0], adviceFor(code, line) ?? spare);
  }
  if (problems.count > before) return undefined;
  try {
    return new Reader(source).read(document.contents, 0, 0);
  } catch (error) {
    if (error instanceof LimitReached) return undefined;
    throw error;
  }
}
