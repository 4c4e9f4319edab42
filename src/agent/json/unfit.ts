// Finds what JSON cannot hold by reading a schema's own structure, so that no converter is needed.

import type { Schema } from "../../core/schema.js";

/** One node of a schema, in terms that all the libraries share. */
interface Shape {
  readonly type: string;
  /** The class that a value must be an instance of. */
  readonly of?: { name: string };
  readonly fields: object | undefined;
  /** The schema that it stands for, as an optional or the start of a pipe does. */
  readonly wrapped: unknown;
  /** Its items or alternatives, and lists of them. */
  readonly parts: readonly unknown[];
  /** A schema in it that never meets the JSON, or whose refusal does not count. */
  readonly spare?: unknown;
  readonly getter: (() => unknown) | undefined;
}

const NEVER_JSON = /^(map|set|symbol|function|file|blob|nan)$/;
const MAY_BE_ABSENT = /^(optional|exact_optional|nullish|default|prefault)$/;
/** A lazy schema may make new nodes without end. */
const MOST = { nodes: 10_000, depth: 100 };

/** By the name that the libraries have for a type. */
export function isNeverJson(type: string): boolean {
  return NEVER_JSON.test(type);
}

// biome-ignore-start lint/suspicious/noExplicitAny: each library has its own type of schema
function ofZod({ _zod: { def, bag } }: any): Shape {
  const isCatch = def.type === "catch";
  return {
    type: def.type,
    of: bag.Class,
    fields: def.shape,
    wrapped: isCatch ? undefined : (def.innerType ?? def.in),
    parts: [def.element, def.valueType, def.items, def.rest, def.options, def.left, def.right],
    spare: isCatch ? def.innerType : (def.out ?? def.catchall),
    getter: def.getter,
  };
}

function ofZod3({ _def: def }: any): Shape {
  const type = def.typeName.slice("Zod".length).toLowerCase();
  const isSpared = type === "catch" || def.effect?.type === "preprocess";
  return {
    type,
    fields: def.shape?.(),
    wrapped: isSpared ? undefined : (def.innerType ?? def.schema ?? def.in),
    parts: [def.type, def.valueType, def.items, def.options, def.left, def.right],
    getter: def.getter,
  };
}

function ofValibot(node: any): Shape | undefined {
  if (node.kind !== "schema" || "fallback" in node) return undefined;
  const { type, entries: fields, wrapped, getter } = node;
  const parts = [node.item, node.value, node.items, node.options];
  return { type, of: node.class, fields, wrapped, parts, getter };
}

function shapeOf(node: any): Shape | undefined {
  if (typeof node !== "object" || node === null) return undefined;
  if (node._zod) return ofZod(node);
  return node._def ? ofZod3(node) : ofValibot(node);
}
// biome-ignore-end lint/suspicious/noExplicitAny: as above

function mayBeAbsent(field: unknown): boolean {
  const shape = shapeOf(field);
  if (!shape || /^non_?(optional|nullish)$/.test(shape.type)) return false;
  return MAY_BE_ABSENT.test(shape.type) || mayBeAbsent(shape.wrapped);
}

interface Inspection {
  /** The type, such as "a set", that keeps any JSON from fitting the schema. */
  unfit: string | undefined;
  /** False if a lazy part names a schema that is not defined yet. zod would remember it as missing. */
  isWhole: boolean;
}

export function inspectSchema(schema: Schema): Inspection {
  const found = new Map<unknown, string | undefined>();
  let isWhole = true;
  const visit = (node: unknown, depth: number): string | undefined => {
    if (found.has(node) || found.size >= MOST.nodes || depth >= MOST.depth) return found.get(node);
    found.set(node, undefined);
    try {
      const shape = shapeOf(node);
      if (shape)
        found.set(
          node,
          judge(shape, (inner) => visit(inner, depth + 1)),
        );
    } catch {
      isWhole = false;
    }
    return found.get(node);
  };
  const judge = (shape: Shape, look: (inner: unknown) => string | undefined) => {
    const { type, of, fields = {}, wrapped, parts, spare, getter } = shape;
    if (isNeverJson(type)) return `a ${type}`;
    if (of && !/^(Date|Object|Array)$/.test(of.name)) return `an instance of ${of.name}`;
    const named = getter?.();
    if ((getter && !named) || Object.values(fields).includes(undefined)) isWhole = false;
    look(spare);
    const needed = Object.values(fields).filter((field) => look(field) && !mayBeAbsent(field));
    const unfit = [...needed, wrapped, named, ...parts.flat()].filter(Boolean).map(look);
    return /union|variant/.test(type) && unfit.includes(undefined)
      ? undefined
      : unfit.find(Boolean);
  };
  return { unfit: visit(schema, 0), isWhole };
}
