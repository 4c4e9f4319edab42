/** Where a flow keeps its node. Registered, so that copies of this package understand each other. */
export const NODE: unique symbol = Symbol.for("batonflow.node");

/** Says which engine a flow's node was made for. Raise the version when `Node` or `Frame` changes. */
export const ENGINE: unique symbol = Symbol.for("batonflow.engine");
export const ENGINE_VERSION = 2;
