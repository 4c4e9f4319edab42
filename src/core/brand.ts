/**
 * Makes `instanceof` hold across copies of this package, as when a globally installed command
 * loads a flow that imports its own copy.
 */
export function brand(type: { prototype: object }, name: string): void {
  const mark = Symbol.for(`batonflow.${name}`);
  Object.defineProperty(type.prototype, mark, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      if (this !== type) return Function.prototype[Symbol.hasInstance].call(this, value);
      return typeof value === "object" && value !== null && mark in value;
    },
  });
}
