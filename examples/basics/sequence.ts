// Each step's output is the next one's input. Run it with: npx tsx examples/basics/sequence.ts
import { sequential, step } from "batonflow";

const validate = step("validate", (line: string) => {
  const readings = line.split(",").map((field) => Number.parseFloat(field));
  if (readings.some(Number.isNaN)) throw new Error(`"${line}" is not a list of numbers`);
  return readings;
});

const average = step("average", (readings: number[]) => {
  return readings.reduce((sum, reading) => sum + reading) / readings.length;
});

const report = sequential(validate, average, (mean) => `The mean is ${mean.toFixed(1)} °C.`);

console.log(await report.run("18, 21, 24"));

// The first failure ends the flow, and the error says where.
await report.run("18, warm").catch((error) => console.log(`${error.code} at ${error.path}`));
