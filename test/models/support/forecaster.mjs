// Starts an agent whose tool needs approval or, given "approve", answers it. Prints where it stands.
import { agent, Runtime, tool } from "batonflow";
import { model } from "batonflow/models";
import { sqlite } from "batonflow/sqlite";
import { z } from "zod";

const [file, target, action] = process.argv.slice(2);
const { name, options } = JSON.parse(target);
const cities = [];
const weather = tool({
  description: "Gives the weather in a city",
  input: z.object({ city: z.string(), unit: z.enum(["C", "F"]).default("C") }),
  approval: true,
  run({ city }) {
    cities.push(city);
    return "sunny";
  },
});
const forecaster = agent("forecaster", { model: model(name, options), tools: { weather } });
const runtime = new Runtime({ flows: { forecaster }, store: sqlite(file) });

const chain =
  action === "approve" ? await runtime.open("one") : runtime.chain("forecaster", { id: "one" });
if (action === "approve") await chain.resume({ approved: true });
else await chain.execute("Look up the weather in Paris, then tell me in one word.");

const { requests, result, error, usage } = chain;
const asked = requests.map(({ details }) => details);
console.log(
  JSON.stringify({ asked, cities, text: result?.text, error: error?.message, calls: usage.calls }),
);
await runtime.close();
