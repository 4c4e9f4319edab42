import { isCancel, text } from "@clack/prompts";

/** The answer is typed, so that a stray key agrees to nothing. */
export async function confirm(question: string): Promise<boolean> {
  const typed = await text({ output: process.stderr, message: `${question} (yes or no)` });
  return !isCancel(typed) && /^y(es)?$/i.test(typed?.trim() ?? "");
}
