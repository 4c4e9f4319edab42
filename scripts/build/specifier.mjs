import { dirname, relative, sep } from "node:path";

/** The quoted relative specifier by which `importer` reaches `file`. */
export function specifier(importer, file) {
  const path = relative(dirname(importer), file).replaceAll(sep, "/");
  return JSON.stringify(path.startsWith(".") ? path : `./${path}`);
}
