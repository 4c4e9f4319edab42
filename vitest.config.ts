import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const { exports } = JSON.parse(readFileSync(new URL("package.json", import.meta.url), "utf8"));

/** Tests import the package by name and get its source. Processes that they start get `dist`. */
export const alias = Object.entries<{ default?: string }>(exports).flatMap(([subpath, target]) => {
  const source = target.default?.replace("./dist/", "src/").replace(/\.js$/, ".ts");
  if (!source) return [];
  const find = new RegExp(`^batonflow${subpath.slice(1)}$`);
  return { find, replacement: fileURLToPath(new URL(source, import.meta.url)) };
});

export default defineConfig({
  resolve: { alias },
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/browser/**", "test/fleet/**", "test/models/**", "**/node_modules/**"],
    maxWorkers: "100%",
    // Tests provoke these on purpose.
    execArgv: ["--disable-warning=BatonflowWarning"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 10 } },
  },
});
