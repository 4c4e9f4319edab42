import { Liquid, LiquidError, type Template, toValue, type Variable } from "liquidjs";
import type { Context } from "../chain/index.js";
import { FlowError, messageOf } from "../core/errors.js";
import { closest } from "../core/spelling.js";
import type { Value } from "./source.js";
import {
  checkReferences,
  checkSpelling,
  meantField,
  missingField,
  type Reference,
  type Scope,
  toData,
  variablesFor,
} from "./variables.js";

function asText(given: unknown): string {
  const value: unknown = toValue(given);
  if (value instanceof Date) return value.toISOString();
  if (typeof value !== "object" || value === null) return String(value ?? "");
  return JSON.stringify(value, (_, field) => (typeof field === "bigint" ? String(field) : field));
}

/** Makes filters such as `append` and `join` write an object as JSON, as `{{ }}` does. */
const PRINTS_AS_JSON: object = Object.assign(Object.create(null), {
  toString(this: object): string {
    return asText(this);
  },
});

const liquid = new Liquid({
  templates: {},
  strictVariables: true,
  strictFilters: true,
  lenientIf: true,
  jsTruthy: true,
  ownPropertyOnly: true,
  outputEscape: asText,
  timezoneOffset: 0,
  renderLimit: 10_000,
  memoryLimit: 100_000_000,
});

const FILE_TAGS = ["include", "render", "layout", "block"];
for (const tag of FILE_TAGS) delete liquid.tags[tag];
// These evaluate a value as an expression, and that value could be a user's text.
for (const filter of Object.keys(liquid.filters)) {
  if (filter.endsWith("_exp")) delete liquid.filters[filter];
}

// These take a field's name as text, and would give nothing for a misspelt one.
for (const name of [
  "map",
  "where",
  "reject",
  "sum",
  "sort",
  "sort_natural",
  "group_by",
  "find",
  "find_index",
  "has",
]) {
  const filter = liquid.filters[name] as (...args: unknown[]) => unknown;
  liquid.registerFilter(name, function (items: unknown, field: unknown, ...rest: unknown[]) {
    if (Array.isArray(items) && typeof field === "string") {
      const path = field.split(".");
      const meant = meantField(path, items[0]);
      if (meant !== undefined && items.every((item) => missingField([{ path, index: 0 }], item))) {
        throw new Error(`No item has a field "${field}", but there is "${meant}"`);
      }
    }
    return filter.call(this, items, field, ...rest);
  });
}

function summary(error: unknown): string {
  return messageOf(error).replace(/, line:\d+, col:\d+$/, "");
}

function explain(error: unknown): string {
  const message = summary(error);
  const [, filter, tag] = /^undefined filter: (.*)|^tag "(.*)" not found/.exec(message) ?? [];
  if (tag && FILE_TAGS.includes(tag))
    return `Templates cannot read files, so there is no "${tag}".`;
  const name = filter ?? tag;
  if (name === undefined) {
    return `The template cannot be read: ${message}. To keep braces as typed, put them between {% raw %} and {% endraw %}.`;
  }
  const best = closest(name, Object.keys(filter ? liquid.filters : liquid.tags));
  return `There is no ${filter ? "filter" : "tag"} "${name}".${best ? ` Did you mean "${best}"?` : ""}`;
}

function referencesIn(text: string, templates: Template[]): Reference[] {
  const lineStarts = [0, ...[...text.matchAll(/\n/g)].map(({ index }) => index + 1)];
  const toReference = ({ segments, location }: Variable): Reference => {
    const computed = segments.findIndex((segment) => typeof segment === "object");
    const path = segments.slice(0, computed === -1 ? undefined : computed) as Reference["path"];
    return { path, index: (lineStarts[location.row - 1] ?? 0) + location.col - 1 };
  };
  const { globals } = liquid.analyzeSync(templates, { partials: false });
  return Object.values(globals).flat().map(toReference);
}

/** In `ask: Refund order #{{ id }}?`, YAML takes all from the # for a comment. */
function checkComment({ source, end }: Value): void {
  const cut = /^[ \t]+(?=#(\S|.*\{\{))/.exec(source.text.slice(end, end + 200));
  if (!cut || /["'\n]/.test(source.text[end - 1] ?? "")) return;
  const message = "YAML drops the rest of this line as a comment. Put the text in quotes.";
  source.report(end + cut[0].length, message);
}

/** Checks a Liquid template and returns its renderer. Values are inserted once, never expanded. */
export function compileTemplate(at: Value, scope: Scope): (value: unknown, ctx: Context) => string {
  const text = String(at.data);
  checkComment(at);
  let templates: Template[] = [];
  let references: Reference[] = [];
  try {
    templates = liquid.parse(text);
    references = referencesIn(text, templates);
  } catch (error) {
    at.reportAt(error instanceof LiquidError ? error.token.begin : 0, explain(error));
  }
  checkReferences(at, references, scope);

  return (value, ctx) => {
    const variables = toData(variablesFor(references, value, ctx), PRINTS_AS_JSON) as object;
    checkSpelling(at, references, variables, 'input["name"]');
    try {
      return liquid.renderSync(templates, variables);
    } catch (error) {
      const { begin = 0, end = 0 } = error instanceof LiquidError ? error.token : {};
      const failed = references.filter(({ index }) => index >= begin && index < end);
      const reason = missingField(failed, variables) ?? `${summary(error)}.`;
      throw new FlowError("INVALID_INPUT", `${at.placeAt(begin)}: ${reason}`);
    }
  };
}
