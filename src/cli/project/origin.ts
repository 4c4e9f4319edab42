import { readFileSync } from "node:fs";
import { basename, dirname, join, parse, relative, sep } from "node:path";
import { digest } from "../../core/ids.js";
import type { Store } from "../../engine/store.js";
import { isFile } from "./load-flow.js";

type Labels = Readonly<Record<string, string>>;

/** These say nothing about a flow, so its folder names it. */
const GENERIC = new Set(["flow", "index"]);

function packageAround(folder: string): { name: string; root: string } | undefined {
  try {
    const { name } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    return typeof name === "string" ? { name, root: folder } : undefined;
  } catch {
    return dirname(folder) === folder ? undefined : packageAround(dirname(folder));
  }
}

/** How a chain remembers its file: where it is, and its place in its package, which outlasts a move. */
export function labelsOf(file: string): Record<string, string> {
  const found = packageAround(dirname(file));
  if (!found) return { file };
  return { file, package: found.name, module: relative(found.root, file).replaceAll(sep, "/") };
}

/** Whether a chain with the labels `stored` belongs to the file with the labels `own`. */
export function isSameOrigin(stored: Labels, own: Labels): boolean {
  // Without a file it was started by a program, and only its flow's name says whose it is.
  if (stored.file === undefined || stored.file === own.file) return true;
  if (stored.package !== own.package) return false;
  return (stored.module !== undefined && stored.module === own.module) || !isFile(stored.file);
}

/** The file that a chain remembers or, if that has gone, the same module of the package here. */
export function rememberedFile(labels: Labels): string | undefined {
  if (labels.file === undefined || isFile(labels.file)) return labels.file;
  const here = packageAround(process.cwd());
  const moved = here && here.name === labels.package && join(here.root, labels.module ?? "");
  return moved && isFile(moved) ? moved : labels.file;
}

export function baseNameOf(file: string): string {
  const { name, dir } = parse(file);
  return (GENERIC.has(name) && basename(dir)) || name;
}

/** The file's base name, with a suffix if that is `taken` or is another file's in this store. */
export async function flowNameOf(
  file: string,
  store: Store | undefined,
  taken: readonly string[] = [],
): Promise<string> {
  const own = labelsOf(file);
  const plain = baseNameOf(file);
  const identity = own.package === undefined ? file : `${own.package}/${own.module}`;
  const suffixed = `${plain}-${digest(identity).slice(0, 6)}`;
  const firstOf = async (flow: string) => (await store?.list({ flow, limit: 1 }))?.[0];
  if (taken.includes(plain) || (await firstOf(suffixed))) return suffixed;
  const first = await firstOf(plain);
  return !first || isSameOrigin(first.labels, own) ? plain : suffixed;
}
