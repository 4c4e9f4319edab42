/** `a/b/c` gives `a`, `a/b` and `a/b/c`. */
export function ancestorsOf(path: string): string[] {
  const paths: string[] = [];
  for (let end = path.indexOf("/"); end >= 0; end = path.indexOf("/", end + 1)) {
    paths.push(path.slice(0, end));
  }
  return [...paths, path];
}

export function isRound(segment: string): boolean {
  return segment.startsWith("@");
}

/** What tells this execution of a step from its others, such as "round 2". People count from 1. */
export function occasionOf(path: string): string {
  const words = path.split("/").flatMap((segment, index, all) => {
    if (isRound(segment)) return `round ${Number(segment.slice(1)) + 1}`;
    return /^\d+$/.test(segment) && index < all.length - 1 ? `item ${Number(segment) + 1}` : [];
  });
  return words.join(", ");
}
