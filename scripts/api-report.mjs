// Compares the built package's types with api/batonflow.api.md, or with --update rewrites that file.
// One entry point joins all subpaths, so that a type they share is reported once.
import { spawnSync } from "node:child_process";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";
import { CHECKOUT } from "./support/project.mjs";

const REPORT = "batonflow.api.md";
const manifest = join(CHECKOUT, "package.json");
const entry = join(CHECKOUT, "dist/all-subpaths.d.ts");
const checkedIn = join(CHECKOUT, "api", REPORT);
const current = join(CHECKOUT, "dist", REPORT);

/** Each subpath becomes a namespace, which lists what it exports. */
function entryText() {
  const { exports } = JSON.parse(readFileSync(manifest, "utf8"));
  const lines = Object.entries(exports)
    .filter(([, target]) => target.types)
    .map(([subpath, target]) => {
      const name = `batonflow${subpath.slice(1).replace("/", "_")}`;
      return `import * as ${name} from ".${target.default}";\nexport { ${name} };\n`;
    });
  return lines.join("");
}

function extract() {
  const compilerOptions = { target: "es2023", module: "nodenext", types: ["node"], strict: true };
  const silent = { default: { logLevel: "none" } };
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: manifest,
    configObject: {
      projectFolder: CHECKOUT,
      mainEntryPointFilePath: entry,
      newlineKind: "lf",
      compiler: { overrideTsconfig: { compilerOptions, files: [entry] }, skipLibCheck: true },
      apiReport: {
        enabled: true,
        reportFileName: REPORT,
        reportFolder: join(CHECKOUT, "dist"),
        reportTempFolder: join(CHECKOUT, "dist"),
        includeForgottenExports: true,
      },
      messages: { extractorMessageReporting: silent, tsdocMessageReporting: silent },
    },
  });
  if (!Extractor.invoke(config, { localBuild: true }).succeeded) process.exitCode = 1;
  // Whether something has a comment is no part of the API.
  const remarks = /^ *\/\/ (@public.*|\(undocumented\)|\(No @packageDocumentation.*)\n/gm;
  writeFileSync(current, readFileSync(current, "utf8").replace(remarks, ""));
}

try {
  writeFileSync(entry, entryText());
  extract();
  if (process.argv.includes("--update")) {
    copyFileSync(current, checkedIn);
  } else if (
    spawnSync("git", ["--no-pager", "diff", "--no-index", checkedIn, current], { stdio: "inherit" })
      .status !== 0
  ) {
    console.error("The public API has changed. If you meant it to, run: npm run api:update");
    process.exitCode = 1;
  }
} finally {
  for (const file of [entry, current]) rmSync(file, { force: true });
}
