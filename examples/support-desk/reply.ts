import { step } from "batonflow";
import { staff, template } from "./staff.js";
import type { Finding } from "./steps.js";

export interface Draft extends Finding {
  text?: string;
  /** Why the review turned the text down. */
  objection?: string;
}

const LONGEST_REPLY = 1200;

export const draft = step("draft", async (earlier: Draft, ctx): Promise<Draft> => {
  const { route, facts, objection } = earlier;
  const brief = { customerMessage: String(ctx.chainInput), facts, objection };
  return { route, facts, text: String(await ctx.run(staff.write, brief)) };
});

function sumsIn(text: string): number[] {
  return (text.match(/\$\d[\d,]*(\.\d+)?/g) ?? []).map((sum) => Number(sum.replace(/[$,]/g, "")));
}

function objectionTo({ text = "", facts }: Draft): string | undefined {
  if (text.trim() === "") return "The reply is empty.";
  if (text.length > LONGEST_REPLY) return "The reply is too long.";
  if (/\[[\w ]+\]/.test(text)) return "The reply has a placeholder in brackets.";
  const invented = sumsIn(text).find((sum) => !sumsIn(facts).includes(sum));
  return invented === undefined ? undefined : `The sum of $${invented} is not among the facts.`;
}

/** Plain rules check the draft, so a customer cannot talk the reviewer round as well as the writer. */
export const review = step("review", (given: Draft): Draft => {
  return { ...given, objection: objectionTo(given) };
});

export const send = step("send", ({ route, facts, text, objection }: Draft) => {
  if (text && !objection) return { route, reply: text, by: staff.name };
  return { route, reply: template(facts), by: "a template, since no draft passed review" };
});
