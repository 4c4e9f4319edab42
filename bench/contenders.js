/**
 * Who is measured. Each has a file of its name in contenders/. `imports` is what a user loads to
 * write a flow, and `installs` what they install to store one in SQLite.
 */
export const CONTENDERS = {
  batonflow: { title: "Batonflow", imports: "../../dist/index.js", installs: "checkout" },
  langgraph: {
    title: "LangGraph",
    imports: "@langchain/langgraph",
    installs: ["@langchain/langgraph", "@langchain/core", "@langchain/langgraph-checkpoint-sqlite"],
  },
  "langgraph-functional": { title: "LangGraph functional" },
  langchain: { title: "LangChain", imports: "@langchain/core/runnables" },
  mastra: {
    title: "Mastra",
    imports: "@mastra/core/workflows",
    installs: ["@mastra/core", "@mastra/libsql"],
  },
  xstate: { title: "XState", imports: "xstate" },
  floor: { title: "Floor" },
};
