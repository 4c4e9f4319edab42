import { agent, type Flow, type Message, router, step } from "batonflow";
import { model } from "batonflow/models";
import type { Route } from "./steps.js";

/** What a writer is given. */
export interface Brief {
  customerMessage: string;
  facts: string;
  /** What was wrong with the draft before. */
  objection?: string;
}

/** Whoever routes and writes. */
interface Staff {
  name: string;
  route: Flow<string, Route>;
  write: Flow<Brief, Message | string>;
}

const KEYWORDS: [Route, RegExp][] = [
  ["refund", /\b(refund\w*|money back|reimburse\w*|broken|damaged)\b/i],
  ["order", /\b(order\w*|deliver\w*|arriv\w*|track\w*|ship\w*|parcel)\b/i],
  ["help", /\b(help|how|can i|where|forgot\w*|reset)\b/i],
];

export function template(facts: string): string {
  return `Thank you for writing. ${facts}`;
}

const rules: Staff = {
  name: "keyword rules and templates (no model)",
  route: step("route", (message: string) => {
    return KEYWORDS.find(([, words]) => words.test(message))?.[0] ?? "general";
  }),
  write: step("template", async ({ facts }: Brief, ctx) => {
    await ctx.write(template(facts));
    return template(facts);
  }),
};

function agents(name: string): Staff {
  return {
    name,
    route: router({
      name: "route",
      model: model(name),
      routes: {
        help: "asks how to do something",
        order: "asks where an order is",
        refund: "wants money back, or reports a broken item",
        general: "anything else",
      },
    }),
    write: agent("writer", {
      model: model(name),
      instructions:
        "You write a shop's reply to a customer, in at most three friendly sentences. State the " +
        "facts you are given and promise nothing else. If there is an objection, put it right.",
    }),
  };
}

const { BATONFLOW_MODEL } = process.env;
export const staff: Staff = BATONFLOW_MODEL ? agents(BATONFLOW_MODEL) : rules;
export const { route } = staff;
