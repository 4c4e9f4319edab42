type Fields = Record<string, unknown>;

const MOST_LEVELS = 5;
const MOST_VALUES = 10_000;

/** Where clients keep their inner workings, what they sent, and what they signed in with. */
const PRIVATE =
  /^_|^(req|request|config|options|agent|client|socket|connection)$|auth$|authoriz|cookie|credential|passw|secret|token$|api.?key/i;

/** Headers inside an error. They are stored nowhere else, since a request's hold credentials. */
export class SalvagedHeaders {
  readonly entries: [string, string][];

  constructor(headers: Headers) {
    this.entries = [...headers].filter(([name]) => !PRIVATE.test(name));
  }
}

/** A stream, an emitter or a promise: something at work, with no data of its own to keep. */
function isLive(value: object): boolean {
  const methods = ["pipe", "getReader", "addEventListener", "emit", "then"];
  return methods.some((name) => typeof read(value, name) === "function");
}

function read(object: object, key: string): unknown {
  try {
    return (object as Fields)[key];
  } catch {
    return undefined;
  }
}

/** The names of an object's own fields, even those that are not enumerable, and of its getters. */
function namesOf(object: object): Set<string> {
  const names = new Set(Object.getOwnPropertyNames(object));
  let prototype: object | null = Object.getPrototypeOf(object);
  for (; prototype; prototype = Object.getPrototypeOf(prototype)) {
    for (const [name, { get }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
      if (get) names.add(name);
    }
  }
  return names;
}

/**
 * What can be stored of an error, beyond its name, message and stack. A step may catch it, pause, and
 * catch its stored form, so the fields that it could have read must still be there.
 */
export function salvageError(
  error: Error,
  isStorable: (value: unknown) => boolean,
): { fields: Fields; hidden: Fields } {
  let budget = MOST_VALUES;
  const above = new Set<object>([error]);

  const salvage = (value: unknown): unknown => {
    if (isStorable(value)) return value;
    if (typeof value !== "object" || value === null || value instanceof Error) return undefined;
    if (above.has(value) || above.size > MOST_LEVELS || budget-- <= 0) return undefined;
    if (isLive(value)) return undefined;
    above.add(value);
    const kept = salvageObject(value);
    above.delete(value);
    return kept;
  };
  const fieldsOf = (object: object, names: Iterable<string>): Fields =>
    Object.fromEntries(
      [...names].flatMap((name) => {
        const value = PRIVATE.test(name) ? undefined : salvage(read(object, name));
        return value === undefined ? [] : [[name, value]];
      }),
    );
  const salvageObject = (value: object): unknown => {
    if (Array.isArray(value)) return Array.from(value, salvage);
    if (value instanceof Set) return new Set(Array.from(value, salvage));
    if (value instanceof Map) return new Map([...value].map(([k, v]) => [salvage(k), salvage(v)]));
    if (value instanceof Headers) return new SalvagedHeaders(value);
    return fieldsOf(value, namesOf(value));
  };

  // A field that the error shows and that can be stored whole is kept, whatever its name.
  const shown = Object.keys(error).filter((name) => name !== "cause" && name !== "errors");
  const whole = shown.filter((name) => isStorable(read(error, name)));
  const rest = [...namesOf(error)].filter(
    (name) => !whole.includes(name) && !["name", "message", "stack"].includes(name),
  );
  const isShown = (name: string): boolean =>
    Object.prototype.propertyIsEnumerable.call(error, name);
  return {
    fields: {
      ...Object.fromEntries(whole.map((name) => [name, read(error, name)])),
      ...fieldsOf(error, rest.filter(isShown)),
    },
    hidden: fieldsOf(
      error,
      rest.filter((name) => !isShown(name)),
    ),
  };
}
