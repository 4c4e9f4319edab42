// Prints what one import costs in a new process.
import { timed } from "./statistics.js";

console.log(JSON.stringify(await timed(() => import(process.argv[2]))));
