import { readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { CHECKOUT } from "./files.js";

export const textOf = (file) => readFileSync(join(CHECKOUT, file), "utf8");

const STATEMENT = /^(?:import|export) (type )?([^;"`=(]*?)(?:from )?"(\.[^"]+)";/gm;
const LAZY = /\bimport\("(\.[^"]+)"\)/g;

/** What a file takes from others in the project. `names` is absent when it takes them all. */
export function importsOf(file) {
  const source = textOf(file);
  const resolve = (specifier) => posix.join(file, "..", specifier).replace(/(\.js)?$/, ".ts");
  const fixed = [...source.matchAll(STATEMENT)].map(([, type, clause, specifier]) => {
    const listed = /\{(.*)\}/s.exec(clause)?.[1].split(",");
    const names = listed?.flatMap((item) => /^\s*(?:type )?(\w+)/.exec(item)?.[1] ?? []);
    return { target: resolve(specifier), names, isLoaded: type === undefined, isType: !!type };
  });
  const lazy = [...source.matchAll(LAZY)].map(([, specifier]) => ({ target: resolve(specifier) }));
  return [...fixed, ...lazy];
}

export function exportsOf(file) {
  const source = textOf(file);
  const declared = source.matchAll(/^export (?:abstract |async |declare )?\w+\*? (\w+)/gm);
  const listed = source.matchAll(/^export (?:type )?\{([^}]*)\}/gm);
  return new Set([
    ...[...declared].map(([, name]) => name),
    ...[...listed].flatMap(([, list]) =>
      list.split(",").flatMap((item) => /(\w+)\s*$/.exec(item)?.[1] ?? []),
    ),
  ]);
}

/** The groups of files in which each leads to every other. */
export function cyclesAmong(files, targetsOf) {
  const edges = new Map(files.map((file) => [file, targetsOf(file)]));
  const reach = new Map(
    files.map((file) => {
      const found = new Set(edges.get(file));
      for (const each of found) for (const next of edges.get(each) ?? []) found.add(next);
      return [file, found];
    }),
  );
  const groups = files.map((file) =>
    files.filter((other) => reach.get(file).has(other) && reach.get(other).has(file)).sort(),
  );
  return groups.filter((group, index) => group[0] === files[index]);
}
