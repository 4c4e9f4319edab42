/**
 * The `key` and `value` of each label in some JSON. Escapes such as `\u0000` are left undecoded,
 * behind a `%`, since some versions of SQLite cut text short at a NUL.
 */
export const pairsIn = (json: string): string =>
  String.raw`json_each(replace(replace(replace(${json}, '%', '%25'), '\\', '%5C'), '\u', '%u'))`;

/** The index of labels, as format 2 adds it. Triggers keep it, so no writer can forget to. */
export const LABELS_TABLE = `
  CREATE TABLE labels (
    name TEXT NOT NULL, value TEXT NOT NULL, chain INTEGER NOT NULL, PRIMARY KEY (name, value, chain)
  ) WITHOUT ROWID;
  INSERT INTO labels SELECT pair.key, pair.value, c.key FROM chains c, ${pairsIn("c.labels")} pair;
  CREATE TRIGGER add_labels AFTER INSERT ON chains WHEN NEW.labels <> '{}' BEGIN
    INSERT INTO labels SELECT key, value, NEW.key FROM ${pairsIn("NEW.labels")};
  END;
  CREATE TRIGGER remove_labels AFTER DELETE ON chains WHEN OLD.labels <> '{}' BEGIN
    DELETE FROM labels
      WHERE (name, value, chain) IN (SELECT key, value, OLD.key FROM ${pairsIn("OLD.labels")});
  END;`;
