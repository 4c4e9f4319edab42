// Compiles src to dist, then joins the modules behind the root import into one file, because Node
// spends far longer finding and opening them than running them. Each joined module stays in its
// place as a re-export, so all subpaths share one engine and no file moves.
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { rolldown } from "rolldown";

const checkout = fileURLToPath(new URL("..", import.meta.url));
const ROOT = join(checkout, "dist/index.js");
const JOINED = join(checkout, "dist/joined.js");

const isPackage = (id) => !id.startsWith(".") && !isAbsolute(id);
const reexport = (names, from) => `export { ${names.join(", ")} } from ${JSON.stringify(from)};\n`;

function specifier(importer, file) {
  const path = relative(dirname(importer), file).replaceAll(sep, "/");
  return path.startsWith(".") ? path : `./${path}`;
}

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
        found.set(file, exports.map((name) => ({ name, alias: `${name}$${found.size}` })));
        for (const id of importedIds) if (!isPackage(id)) files.add(id);
      }
    },
  };
  const build = await rolldown({ input: entry, external: isPackage, plugins: [collect] });
  await build.generate();
  await build.close();
  return found;
}

async function joinModules(modules) {
  const lines = [...modules].map(([file, exports]) =>
    reexport(exports.map(({ name, alias }) => `${name} as ${alias}`), file),
  );
  writeFileSync(JOINED, lines.join(""));
  const build = await rolldown({
    input: JOINED,
    platform: "neutral",
    // What is imported on demand stays a file of its own.
    external: (id, _, resolved) => (resolved ? id !== JOINED && !modules.has(id) : isPackage(id)),
  });
  await build.write({ file: JOINED });
  await build.close();
  for (const [file, exports] of modules) {
    const names = exports.map(({ name, alias }) => `${alias} as ${name}`);
    writeFileSync(file, reexport(names, specifier(file, JOINED)));
  }
}

rmSync(dirname(ROOT), { recursive: true, force: true });
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc"], { cwd: checkout, stdio: "inherit" });
await joinModules(await modulesBehind(ROOT));
