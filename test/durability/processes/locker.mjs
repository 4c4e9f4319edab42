// Another program on the same file. Runs the SQL that it is given, and ends when its input does.
import { openDatabase } from "../../../dist/stores/sqlite/driver.js";

const [file, sql] = process.argv.slice(2);
const database = openDatabase(file);
database.exec(`PRAGMA busy_timeout = 30000; ${sql}`);
console.log("locked");
process.stdin.resume().on("end", () => process.exit());
