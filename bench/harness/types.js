import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { median } from "./statistics.js";

const inCheckout = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Wall time of the compiler, from start to exit, on a flow of 30 steps and the built package. */
export function measureTypes(contenders, { rounds }) {
  if (!contenders.includes("batonflow")) return {};
  const args = [inCheckout("node_modules/typescript/bin/tsc"), "-p", inCheckout("bench/types")];
  const samples = Array.from({ length: rounds }, () => {
    const started = performance.now();
    execFileSync(process.execPath, args, { stdio: ["ignore", 2, 2] });
    return (performance.now() - started) * 1000;
  });
  return { batonflow: { wall: median(samples) } };
}
