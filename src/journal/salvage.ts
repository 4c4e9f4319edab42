import { isPlainObject } from "../core/plain.js";

type Fields = Record<string, unknown>;

const MOST_LEVELS = 5;
const MOST_VALUES = 100_000;

/** Where clients keep what they sent, and what they signed in with. */
const PRIVATE =
  /^(req|request|config|options|settings|agent|client|socket|connection|ctx|env|dsn)$|auth$|authoriz|cookie|credential|passw|secret|token$|key$|session|signature|connection.?string/i;

/** An instance with methods may be a client, so it is looked into only where errors keep their data. */
const DATA = /^_?(cause|errors?|response|res|data|body|details?|issues|headers)$/;

/** All that is kept of a stream or an emitter, such as a response of Node's own. */
const OF_LIVE_OBJECTS = ["code", "status", "statusCode", "statusMessage", "message", "headers"];

/** Headers inside an error. They are stored nowhere else, since a request's hold credentials. */
export class SalvagedHeaders {
  readonly entries: [string, string][];

  constructor(headers: Headers) {
    this.entries = [...headers].filter(([name]) => !PRIVATE.test(name));
  }
}

function read(object: object, key: string): unknown {
  try {
    return (object as Fields)[key];
  } catch {
    return undefined;
  }
}

/** The names of an object's fields and getters, even those that are inherited or not enumerable. */
function namesOf(object: object): Set<string> {
  const methods = ["pipe", "getReader", "addEventListener", "emit", "then"];
  const isLive = methods.some((name) => typeof read(object, name) === "function");
  if (isLive && !(object instanceof Error)) return new Set(OF_LIVE_OBJECTS);
  const names = new Set<string>();
  for (let from: object | null = object; from; from = Object.getPrototypeOf(from)) {
    for (const name of Object.getOwnPropertyNames(from)) names.add(name);
  }
  names.delete("__proto__");
  return names;
}

function hasNoMethods(instance: object): boolean {
  const prototype: object = Object.getPrototypeOf(instance);
  return isPlainObject(prototype) && Object.getOwnPropertyNames(prototype).length === 1;
}

/** An address without its user, password and query. */
function withoutSecrets(text: string): string {
  if (!/^[a-z][\w+.-]*:\/\/\S+$/i.test(text)) return text;
  return text.replace(/\/\/[^/]*@/, "//").replace(/[?#].*/, "");
}

/** Takes the data out of values that cannot be stored whole, or that an error does not show. */
class Salvage {
  private budget = MOST_VALUES;
  private readonly above: Set<object>;

  constructor(
    error: Error,
    private readonly isStorable: (value: unknown) => boolean,
  ) {
    this.above = new Set([error]);
  }

  fieldsOf(object: object, names: Iterable<string>): Fields {
    const entries = [...names].flatMap((name) => {
      const value = read(object, name);
      const isInternal = name.startsWith("_") && typeof value === "object" && !DATA.test(name);
      const kept =
        isInternal || PRIVATE.test(name) ? undefined : this.dataOf(value, DATA.test(name));
      return kept === undefined ? [] : [[name, kept]];
    });
    return Object.fromEntries(entries);
  }

  private dataOf(value: unknown, mayBeInstance: boolean): unknown {
    if (typeof value === "string") return withoutSecrets(value);
    if (typeof value === "function" || typeof value === "symbol") return undefined;
    if (typeof value !== "object" || value === null) return value;
    const { above } = this;
    if (above.has(value) || above.size > MOST_LEVELS || this.budget-- <= 0) return undefined;
    above.add(value);
    const data = this.insideOf(value, mayBeInstance);
    above.delete(value);
    return data;
  }

  private insideOf(value: object, mayBeInstance: boolean): unknown {
    const itemOf = (item: unknown): unknown => this.dataOf(item, mayBeInstance);
    if (Array.isArray(value)) return Array.from(value, itemOf);
    if (value instanceof Headers) return new SalvagedHeaders(value);
    if (isPlainObject(value)) return this.fieldsOf(value, namesOf(value));
    if (value instanceof URL) return new URL(withoutSecrets(value.href));
    if (this.isStorable(value)) return value;
    return (mayBeInstance || hasNoMethods(value)) && !(value instanceof Error)
      ? this.fieldsOf(value, namesOf(value))
      : undefined;
  }
}

/**
 * What can be stored of an error, beyond its name, message and stack. A step may catch it, pause, and
 * catch its stored form, so the fields that it could have read must still be there.
 */
export function salvageError(
  error: Error,
  isStorable: (value: unknown) => boolean,
): { fields: Fields; hidden: Fields } {
  const shown = new Set(Object.keys(error));
  const names = [...namesOf(error)].filter(
    (name) => shown.has(name) || !["name", "message", "stack"].includes(name),
  );
  // What the error shows, and its cause, are its own data. Those are kept as they are, where they can be.
  const isOwn = (name: string): boolean => shown.has(name) || /^(cause|errors)$/.test(name);
  const salvage = new Salvage(error, isStorable);
  const all = names.flatMap((name): [string, unknown][] => {
    const value = read(error, name);
    if (isOwn(name) && isStorable(value)) return [[name, value]];
    return Object.entries(salvage.fieldsOf(error, [name]));
  });
  return {
    fields: Object.fromEntries(all.filter(([name]) => shown.has(name))),
    hidden: Object.fromEntries(all.filter(([name]) => !shown.has(name))),
  };
}
