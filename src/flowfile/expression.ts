import { type ASTNode, Environment, Optional, type ParseResult } from "@marcbachmann/cel-js";
import type { Context } from "../chain/index.js";
import { FlowError, messageOf } from "../core/errors.js";
import { isPlainObject } from "../core/plain.js";
import { closest } from "../core/spelling.js";
import type { Value } from "./source.js";
import {
  checkReferences,
  checkSpelling,
  type Known,
  knownFields,
  memberOf,
  missingField,
  type Reference,
  type Scope,
  toData,
  variablesFor,
} from "./variables.js";

/** A checked expression, or a map or list of them. */
interface Expression {
  evaluate: (value: unknown, ctx: Context) => unknown;
  known: Known;
}

const cel = new Environment({
  unlistedVariablesAreDyn: true,
  homogeneousAggregateLiterals: false,
  enableOptionalTypes: true,
});

// To CEL every JavaScript number is a double and `1` is an int, and it would refuse `input.n + 1`.
const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "%": (a, b) => a % b,
};
for (const [sign, apply] of Object.entries(ARITHMETIC)) {
  for (const operands of [`double ${sign} int`, `int ${sign} double`]) {
    cel.registerOperator(`${operands}: double`, (a, b) => apply(Number(a), Number(b)));
  }
}

/** CEL refuses `ok ? null : 'text'` for mixing types, and accepts a variable that holds null. */
const ANY_NULL = "_nil";

const { functions, variables } = cel.getDefinitions();
const FUNCTIONS = functions.map(({ name }) => name);
const BUILT_IN = variables.map(({ name }) => name);
/** Macros whose first argument names a variable for the others. */
const BINDERS = ["all", "exists", "exists_one", "map", "filter", "bind"];

function isNode(part: unknown): part is ASTNode {
  return typeof part === "object" && part !== null && "op" in part;
}

function pathOf(node: ASTNode): Reference["path"] | undefined {
  if (node.op === "id") return [node.args];
  if (node.op !== "." && node.op !== ".?" && node.op !== "[]") return undefined;
  const [owner, key] = node.args;
  const field = typeof key === "string" ? key : key.op === "value" ? key.args : undefined;
  const path = field === undefined ? undefined : pathOf(owner);
  return path && [...path, typeof field === "string" ? field : Number(field)];
}

function referencesIn(node: unknown, bound: readonly unknown[]): Reference[] {
  if (Array.isArray(node)) return node.flatMap((each) => referencesIn(each, bound));
  if (!isNode(node)) return [];
  const path = pathOf(node);
  if (path) return bound.includes(path[0]) ? [] : [{ path, index: node.start }];
  if (node.op !== "rcall" || !BINDERS.includes(node.args[0])) return referencesIn(node.args, bound);
  const [, receiver, [variable, ...rest]] = node.args;
  return [...referencesIn(receiver, bound), ...referencesIn(rest, [...bound, variable?.args])];
}

function nullBranchesIn(part: unknown): ASTNode[] {
  if (Array.isArray(part)) return part.flatMap(nullBranchesIn);
  if (!isNode(part)) return [];
  const branches = part.op === "?:" ? part.args.slice(1) : [];
  return [...branches.filter(({ args }) => args === null), ...nullBranchesIn(part.args)];
}

/** The stand-in is as long as `null`, so that positions in errors stay true. */
function parse(text: string): ParseResult {
  const starts = new Set(nullBranchesIn(cel.parse(text).ast).map(({ start }) => start));
  return cel.parse(text.replace(/null/g, (word, at) => (starts.has(at) ? ANY_NULL : word)));
}

function detailsOf(error: unknown): { summary: string; index: number } {
  const { summary, range } = error as { summary?: string; range?: { start: number } };
  return { summary: summary ?? messageOf(error), index: range?.start ?? 0 };
}

function hintFor(text: string, summary: string): string {
  const called = /overload for '(?:\w+\.)?(\w+)\(/.exec(summary)?.[1];
  const best = called && !FUNCTIONS.includes(called) && closest(called, FUNCTIONS);
  if (best) return `Did you mean "${best}"?`;
  if (summary.startsWith("Ternary")) return "To mix types, wrap one side in dyn().";
  if (text.includes("{{")) return "Write it without {{ }}.";
  if (/\b(and|or|not)\b/.test(text)) return "Use &&, || and ! for and, or and not.";
  if (/(?<![=!<>])=(?!=)|===/.test(text)) return "Compare with ==.";
  return "It must be CEL, such as input.total > 100 && input.kind == 'refund'.";
}

/** CEL's whole numbers are BigInts, which a flow's other steps would not expect. */
function fromCel(value: unknown): unknown {
  if (value instanceof Optional) return value.hasValue() ? fromCel(value.value()) : null;
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (Array.isArray(value)) return value.map(fromCel);
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, fromCel(field)]));
}

function compileText(at: Value, text: string, scope: Scope): Expression {
  let program: ParseResult;
  let isBoolean: boolean;
  try {
    program = parse(text);
    const { error, type } = program.check();
    if (error) throw error;
    isBoolean = type === "bool";
  } catch (error) {
    const { summary, index } = detailsOf(error);
    at.reportAt(index, `The expression cannot be read (${summary}). ${hintFor(text, summary)}`);
    return { evaluate: () => undefined, known: {} };
  }
  const references = referencesIn(program.ast, [...BUILT_IN, ANY_NULL]);
  checkReferences(at, references, scope);

  const evaluate: Expression["evaluate"] = (value, ctx) => {
    const data = toData(variablesFor(references, value, ctx)) as Record<string, unknown>;
    checkSpelling(at, references, data, "input[?'name']");
    try {
      return fromCel(program({ ...data, [ANY_NULL]: null }));
    } catch (error) {
      const { summary, index } = detailsOf(error);
      const failed = references.filter((reference) => reference.index <= index).slice(-1);
      const hint = /overload.*string/.test(summary) ? " Convert with double() or string()." : "";
      const reason = missingField(failed, data) ?? `${summary}.${hint}`;
      throw new FlowError("INVALID_INPUT", `${at.placeAt(index)}: ${reason}`);
    }
  };
  const [root, ...fields] = pathOf(program.ast) ?? [];
  const known = root === scope.subject ? fields.reduce(memberOf, scope.value) : {};
  return { evaluate, known: isBoolean ? { type: "boolean" } : known };
}

/** Checks a CEL expression. In a map or a list each text is one, and other values are themselves. */
export function compileExpression(at: Value, scope: Scope): Expression {
  const { data } = at;
  if (typeof data === "string") return compileText(at, data, scope);
  if (typeof data !== "object" || data === null) return { evaluate: () => data, known: {} };
  const parts = [...at.members].map(([key, part]) => ({ key, ...compileExpression(part, scope) }));
  if (Array.isArray(data)) {
    return { evaluate: (value, ctx) => parts.map((part) => part.evaluate(value, ctx)), known: {} };
  }
  return {
    evaluate: (value, ctx) =>
      Object.fromEntries(parts.map(({ key, evaluate }) => [key, evaluate(value, ctx)])),
    known: knownFields(parts.map(({ key, known }) => [key, known])),
  };
}

/** An expression that must give true or false, so that the text "no" never passes for a yes. */
export function compileCondition(
  at: Value,
  scope: Scope,
): (value: unknown, ctx: Context) => boolean {
  const { evaluate } = compileExpression(at, scope);
  return (value, ctx) => {
    const verdict = evaluate(value, ctx);
    if (typeof verdict === "boolean") return verdict;
    const message = `${at.placeAt(0)}: The condition must give true or false. Compare with ==.`;
    throw new FlowError("INVALID_INPUT", message);
  };
}
