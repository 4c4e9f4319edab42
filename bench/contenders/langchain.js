import { RunnableLambda, RunnableSequence } from "@langchain/core/runnables";
import { ROUTES, range } from "../workloads.js";

const addOne = () => RunnableLambda.from(async (n) => n + 1);
const invoking = (runnable) => (input) => runnable.invoke(input);

export const sequence = (size) => invoking(RunnableSequence.from(range(size).map(addOne)));

export function fanOut() {
  const runnable = addOne();
  return (items) => runnable.batch(items);
}

export function branch() {
  const runners = ROUTES.map((_, k) => RunnableLambda.from(async (n) => n + k));
  // Routing from a lambda is what LangChain advises; RunnableBranch asks each condition in turn.
  return invoking(RunnableLambda.from((n) => runners[n]));
}

export function stream(size) {
  const write = RunnableLambda.from(async function* () {
    for (let piece = 0; piece < size; piece++) yield "x";
  });
  const around = (inner) => RunnableSequence.from([addOne(), inner]);
  const chain = around(around(around(write)));
  return async (n) => {
    let count = 0;
    for await (const piece of await chain.stream(n)) if (piece === "x") count++;
    return count;
  };
}

export const waiting = (wait) =>
  invoking(RunnableSequence.from([addOne(), RunnableLambda.from(wait), addOne()]));
