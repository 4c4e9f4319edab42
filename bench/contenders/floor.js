import { openDatabase } from "../../dist/stores/sqlite/driver.js";

const addOne = async (n) => n + 1;

export const sequence = (size) => async (input) => {
  let n = input;
  for (let count = 0; count < size; count++) n = await addOne(n);
  return n;
};

export const loop = sequence;

export const fanOut = () => (items) => Promise.all(items.map(addOne));

/** One committed insert for each step, on the driver and with the settings of our store. */
export function storedSequence(size, { file }) {
  const database = openDatabase(file);
  database.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    CREATE TABLE results (place INTEGER PRIMARY KEY, data TEXT NOT NULL)`);
  const insert = database.prepare("INSERT INTO results (data) VALUES (?)");
  return async (input) => {
    let n = input;
    for (let count = 0; count < size; count++) {
      n = await addOne(n);
      insert.run([JSON.stringify({ path: `s${count}`, output: n })]);
    }
    return n;
  };
}
