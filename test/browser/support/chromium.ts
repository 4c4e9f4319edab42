import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];

export function findChromium() {
  const { CHROMIUM_PATH, PATH = "" } = process.env;
  const onPath = NAMES.flatMap((name) => PATH.split(delimiter).map((dir) => join(dir, name)));
  const found = (CHROMIUM_PATH ? [CHROMIUM_PATH] : onPath).find((path) => existsSync(path));
  if (found) return found;
  throw new Error(
    CHROMIUM_PATH
      ? `CHROMIUM_PATH is "${CHROMIUM_PATH}", but there is no such file.`
      : "The browser tests need Chromium. Install it (apt-get install chromium), or set " +
          "CHROMIUM_PATH to a Chrome or Chromium program.",
  );
}

/** Fails the run once, before any test starts. */
export function setup() {
  findChromium();
}
