import { readFileSync } from "node:fs";
import type { ResolveFnOutput, ResolveHook, ResolveHookContext } from "node:module";

type Next<Result> = (specifier: string, context: Partial<ResolveHookContext>) => Result;

const HERE = { parentURL: import.meta.url };

/** The flow must be built by the same copy of the package as runs it. */
function contextFor(specifier: string, context: ResolveHookContext): ResolveHookContext {
  return /^batonflow(\/|$)/.test(specifier) ? { ...context, ...HERE } : context;
}

/** A flow outside any project can still use the zod that comes with the command. */
function canLend(specifier: string): boolean {
  return /^zod(\/|$)/.test(specifier);
}

/**
 * Without `"type": "module"`, tsx would compile a file to CommonJS, which has no top-level await and
 * loads its own copy of every import. A file written as a module is loaded as one.
 */
function asWritten(resolved: ResolveFnOutput): ResolveFnOutput {
  const isOwnSource = /^file:(?!.*\/node_modules\/).*\.[jt]sx?$/.test(resolved.url);
  if (!isOwnSource || resolved.format === "module") return resolved;
  const source = readFileSync(new URL(resolved.url), "utf8");
  const isModule = /(^|;)\s*(import\s*[\s{*"']|export\s*[\s{*](?!=))/m.test(source);
  return isModule ? { ...resolved, format: "module" } : resolved;
}

/** For `module.register`. */
export const resolve: ResolveHook = async (specifier, context, next) => {
  try {
    return asWritten(await next(specifier, contextFor(specifier, context)));
  } catch (error) {
    if (!canLend(specifier)) throw error;
    return next(specifier, { ...context, ...HERE });
  }
};

/** For `module.registerHooks`, which newer versions of Node prefer. */
export function resolveSync(
  specifier: string,
  context: ResolveHookContext,
  next: Next<ResolveFnOutput>,
): ResolveFnOutput {
  if (!context.conditions.includes("import")) return next(specifier, context);
  try {
    return asWritten(next(specifier, contextFor(specifier, context)));
  } catch (error) {
    if (!canLend(specifier)) throw error;
    return next(specifier, { ...context, ...HERE });
  }
}
