import { createHash } from "node:crypto";

/**
 * The digest of each `"name":"value"` in some JSON. A label can be longer than an index allows. The
 * JSON is cut up as text, since PostgreSQL's parser refuses a NUL and a lone surrogate.
 */
const digestsIn = (json: string): string =>
  String.raw`SELECT sha256(convert_to(pair[1], 'UTF8')) AS digest
    FROM regexp_matches(${json}, $re$"(?:[^"\\]|\\.)*":"(?:[^"\\]|\\.)*"$re$, 'g') pair`;

/** The same digests, for a query. */
export function digestsOf(labels: Record<string, string> = {}): Buffer[] {
  return Object.entries(labels).map(([name, value]) =>
    createHash("sha256")
      .update(`${JSON.stringify(name)}:${JSON.stringify(value)}`)
      .digest(),
  );
}

/** The index of labels, as format 2 adds it. Triggers keep it, so no writer can forget to. */
export const labelsTable = (s: string, language: string): string => `
  CREATE TABLE ${s}.labels (digest bytea, chain bigint, PRIMARY KEY (digest, chain));
  INSERT INTO ${s}.labels SELECT digest, key FROM ${s}.chains c, LATERAL (${digestsIn("c.labels")}) d;

  CREATE FUNCTION ${s}.index_labels() RETURNS trigger ${language} AS $$
  BEGIN
    IF TG_OP = 'INSERT' THEN
      INSERT INTO ${s}.labels SELECT digest, NEW.key FROM (${digestsIn("NEW.labels")}) d;
    ELSE
      DELETE FROM ${s}.labels WHERE chain = OLD.key AND digest = ANY (ARRAY(${digestsIn("OLD.labels")}));
    END IF;
    RETURN NULL;
  END $$;
  CREATE TRIGGER add_labels AFTER INSERT ON ${s}.chains
    FOR EACH ROW WHEN (NEW.labels <> '{}') EXECUTE FUNCTION ${s}.index_labels();
  CREATE TRIGGER remove_labels AFTER DELETE ON ${s}.chains
    FOR EACH ROW WHEN (OLD.labels <> '{}') EXECUTE FUNCTION ${s}.index_labels();`;
