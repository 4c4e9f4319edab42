// One chain is a node of another, and a listener hears both.
// Run it with: npx tsx examples/basics/nested-chains.ts
import { SequentialChain, step } from "batonflow";

const station = (name: string) => step(name, (done: string) => `${done} > ${name}`);

const finishing = new SequentialChain({ name: "finishing" });
finishing.addNode(station("sand"));
finishing.addNode(station("paint"));

const workshop = new SequentialChain({ name: "workshop" });
workshop.addNode(station("saw"));
workshop.addNode(station("glue"));
workshop.addNode(finishing);

workshop.on("step.finish", (event) => console.log(`finished ${event.path}`));

console.log(await workshop.executeForResult("plank"));
