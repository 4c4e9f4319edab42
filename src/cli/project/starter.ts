const FLOW = `description: Sorts a message, asks a person before a refund, and replies. It uses no model.
input: string
flow:
  - use: ./steps.ts#classify
  - name: triage
    branch: input.topic
    cases:
      refund:
        - name: approve
          ask: "Give a refund for this message? {{ input.message }}"
          fields:
            approved: boolean
        - template: "{% if input.approved %}Your refund is approved.{% else %}We cannot refund this.{% endif %}"
      delivery:
        template: You can follow your parcel under Orders.
    fallback:
      template: A colleague will read your message.
  - name: reply
    template: "Thank you for writing. {{ input }}"
`;

const AGENT = `description: A model writes the reply. Copy .env.example to .env and fill it in first.
model: \${BATONFLOW_MODEL:-openai/gpt-5-mini}
input: string
flow:
  - agent: writer
    instructions: Answer the customer in two friendly sentences. Promise nothing.
`;

const STEPS = `/** A step is a function. Its second argument, unused here, can ask, sleep and read memory. */
export function classify(message: string) {
  if (/refund|money back/i.test(message)) return { topic: "refund", message };
  if (/parcel|deliver|order/i.test(message)) return { topic: "delivery", message };
  return { topic: "other", message };
}
`;

const TICKETS = `ticket,text
1,Where is my parcel?
2,"Hello, do you sell gift cards?"
3,My order has not been delivered.
`;

const ENV = `# For agent.yaml. The providers are openai, anthropic, google, ollama and compatible.
BATONFLOW_MODEL=openai/gpt-5-mini
OPENAI_API_KEY=
`;

const RUN = 'run flow.yaml "Where is my parcel?"';
const BATCH = "batch flow.yaml tickets.csv --column text --out results.csv";

/** The commands that show what the project does. `program` is how to call the command. */
export function starterTour(program: string): string[] {
  const commands = [RUN, 'run flow.yaml "I want a refund"', BATCH, "serve flow.yaml"];
  return commands.map((command) => `${program} ${command}`);
}

function readme(program: string): string {
  return `# A Batonflow project

\`flow.yaml\` is the flow, and \`steps.ts\` holds the code that it uses. It needs no key.

\`\`\`sh
${starterTour(program).join("\n")}
\`\`\`

The refund pauses for your approval. Chains are kept in \`.batonflow/\`, so it can wait for days.

To have a model write the reply, copy \`.env.example\` to \`.env\`, fill it in, and run \`agent.yaml\`.
`;
}

/** What `init` writes, by file name. `schema` is the path from there to flow.schema.json. */
export function starterFiles(program: string, schema: string): Record<string, string> {
  const forEditors = `# yaml-language-server: $schema=${schema}\n`;
  const inScripts = program.replace(/^npx /, "");
  const scripts = { start: `${inScripts} ${RUN}`, batch: `${inScripts} ${BATCH}` };
  return {
    "flow.yaml": forEditors + FLOW,
    "agent.yaml": forEditors + AGENT,
    "steps.ts": STEPS,
    "tickets.csv": TICKETS,
    "package.json": `${JSON.stringify({ private: true, type: "module", scripts }, undefined, 2)}\n`,
    "README.md": readme(program),
    ".env.example": ENV,
    ".gitignore": ".batonflow/\n.env\nnode_modules/\n",
  };
}
