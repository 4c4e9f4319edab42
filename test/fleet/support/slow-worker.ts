import { Runtime } from "batonflow";
import { postgres } from "batonflow/postgres";
import { temporal } from "batonflow/temporal";
import { slow } from "./slow-flow.js";

const [url = "", address, taskQueue] = process.argv.slice(2);
const scheduler = temporal({ address, taskQueue });
new Runtime({ flows: { slow }, store: postgres(url), scheduler }).work();
