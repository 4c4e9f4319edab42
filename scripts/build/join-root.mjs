import { writeFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { rolldown } from "rolldown";
import { specifier } from "./specifier.mjs";

const isPackage = (id) => !id.startsWith(".") && !isAbsolute(id);

/** Each module that importing `entry` loads, with its exports and their names in the joined file. */
async function modulesBehind(entry) {
  const found = new Map();
  const collect = {
    name: "collect",
    buildEnd() {
      const files = new Set([entry]);
      for (const file of files) {
        const { importedIds, exports } = this.getModuleInfo(file);
        if (exports.includes("*")) throw new Error(`List the names that ${file} exports with *.`);
        const aliased = exports.map((name) => ({ name, alias: `${name}$${found.size}` }));
        found.set(file, aliased);
        for (const id of importedIds) if (!isPackage(id)) files.add(id);
      }
    },
  };
  const build = await rolldown({ input: entry, external: isPackage, plugins: [collect] });
  await build.generate();
  await build.close();
  return found;
}

/**
 * Joins the modules behind the root import into one file, because Node spends far longer opening
 * them than running them. Each stays in its place as a re-export, so all subpaths share one engine.
 */
export async function joinRoot(dist) {
  const joined = join(dist, "joined.js");
  const modules = await modulesBehind(join(dist, "index.js"));
  const entry = [...modules].map(([file, exports]) => {
    const names = exports.map(({ name, alias }) => `${name} as ${alias}`);
    return `export { ${names.join(", ")} } from ${specifier(joined, file)};\n`;
  });
  writeFileSync(joined, entry.join(""));
  const build = await rolldown({
    input: joined,
    platform: "neutral",
    // What is imported on demand stays a file of its own.
    external: (id, _, resolved) => (resolved ? id !== joined && !modules.has(id) : isPackage(id)),
  });
  await build.write({ file: joined });
  await build.close();
  for (const [file, exports] of modules) {
    const names = exports.map(({ name, alias }) => `${alias} as ${name}`);
    writeFileSync(file, `export { ${names.join(", ")} } from ${specifier(file, joined)};\n`);
  }
}
