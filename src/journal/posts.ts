import type { Post } from "../engine/index.js";
import type { Codec } from "./codec.js";
import type { PostBody } from "./format.js";

const KNOWN: Record<PostBody["type"], true> = {
  answer: true,
  expire: true,
  wakeUp: true,
  cancel: true,
  retry: true,
};

export function encodePost(codec: Codec, post: Post): string {
  return codec.encode(post satisfies PostBody);
}

/** Gives nothing for a kind of post that a later release has added, which must be left for that release. */
export function decodePost(codec: Codec, data: string): Post | undefined {
  const post = codec.decode(data) as Post;
  return Object.hasOwn(KNOWN, post.type) ? post : undefined;
}
