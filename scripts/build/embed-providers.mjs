import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { rolldown } from "rolldown";
import { specifier } from "./specifier.mjs";

const PROVIDERS = ["openai", "anthropic", "google", "openai-compatible"];
const PROVIDER_IMPORT = new RegExp(`(?<=import\\(|from )"@ai-sdk/(${PROVIDERS.join("|")})"`, "g");

function noticeOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json")));
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice)/i.test(file))
    .map((file) => readFileSync(join(folder, file), "utf8"));
  return [`${name} ${version} (${license})`, ...texts].join("\n\n");
}

/**
 * Puts the providers' code, with its licences, in dist/providers. As dependencies they would take
 * 20 MB, nearly all of it source maps, second builds and copies of their shared utilities.
 */
export async function embedProviders(dist) {
  const dir = join(dist, "providers");
  for (const path of readdirSync(dist, { recursive: true })) {
    if (!path.endsWith(".js")) continue;
    const file = join(dist, path);
    const embedded = (_, name) => specifier(file, join(dir, `${name}.js`));
    writeFileSync(file, readFileSync(file, "utf8").replace(PROVIDER_IMPORT, embedded));
  }
  const build = await rolldown({
    input: Object.fromEntries(PROVIDERS.map((name) => [name, `@ai-sdk/${name}`])),
    platform: "neutral",
    external: /^zod(\/|$)/,
  });
  const { output } = await build.write({ dir });
  await build.close();
  const folders = output
    .flatMap((chunk) => chunk.moduleIds)
    .flatMap((id) => id.match(/^.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/) ?? []);
  const notices = new Set([...new Set(folders)].map(noticeOf));
  // The packages carry only a pointer to this licence, which asks that a copy go with the code.
  const apache = readFileSync(new URL("Apache-2.0.txt", import.meta.url), "utf8");
  writeFileSync(join(dir, "LICENSES.txt"), [...[...notices].sort(), apache].join("\n\n----\n\n"));
}
