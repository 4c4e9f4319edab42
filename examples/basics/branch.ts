// A condition picks one of several runners. Run it with: npx tsx examples/basics/branch.ts
import { branch, Prompt } from "batonflow";

function topicOf(prompt: Prompt): "help" | "order" | "general" {
  const text = prompt.latest()?.text.toLowerCase() ?? "";
  if (text.includes("help")) return "help";
  return text.includes("order") ? "order" : "general";
}

const reception = branch(topicOf, {
  help: () => "The guides are on the second shelf.",
  order: () => "Let me look that order up.",
  general: () => "Good morning.",
});

for (const text of ["Help, it will not start", "Has my order left yet?", "Hello"]) {
  console.log(`${text} -> ${await reception.run(Prompt.from(text))}`);
}
