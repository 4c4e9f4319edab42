import { z } from "zod";
import { ChainStatus } from "../core/status.js";
import type * as Api from "./api-types.js";

/** The schemas that the OpenAPI document refers to by name. */
export const components = z.registry<{ id: string }>();

/** Naming the type makes the compiler hold each schema to the JSON it describes. */
function named<T>(id: string, schema: z.ZodType<T>): z.ZodType<T> {
  components.add(schema, { id });
  return schema;
}

const json = z.any();
const jsonObject = z.record(z.string(), json);
const time = z.number().describe("Milliseconds since the epoch");
const figure = z.number().nullable();

const labels = z.record(z.string(), z.string());

export const statusNames = Object.values(ChainStatus).filter(
  (name) => typeof name === "string",
) as Api.StatusName[];

const status = named<Api.StatusName>("Status", z.enum(statusNames));

const error = named<Api.ErrorJson>(
  "Error",
  z.object({
    code: z.string(),
    message: z.string(),
    path: z.string().nullable(),
    cause: json.optional(),
  }),
);

const requestFields = {
  id: z.string(),
  chainId: z.string(),
  path: z.string(),
  question: z.string(),
  parameters: z.array(
    z.object({
      name: z.string(),
      description: z.string().nullable(),
      required: z.boolean(),
      schema: jsonObject.describe("JSON Schema"),
    }),
  ),
  createdAt: time,
  deadline: time.nullable(),
  reason: z.string().optional(),
  details: json.optional(),
};

const chainFields = {
  id: z.string(),
  status,
  result: json,
  requests: z.array(named<Api.RequestJson>("Request", z.object(requestFields))),
  error: error.nullable(),
};

const summaryFields = {
  id: z.string(),
  flow: z.string(),
  status,
  labels,
  createdAt: time,
  updatedAt: time,
  wakeAt: time.nullable(),
};

const shape: z.ZodType<Api.ShapeJson> = named<Api.ShapeJson>(
  "Shape",
  z.object({
    kind: z.string(),
    name: z.string().optional(),
    path: z.string(),
    label: z.string().optional(),
    children: z.array(z.lazy(() => shape)).optional(),
    edges: z
      .array(z.object({ from: z.string(), to: z.string(), conditional: z.boolean().optional() }))
      .optional(),
  }),
);

export const failure = named<Api.ErrorResponse>("ErrorResponse", z.object({ error }));

export const chain = named<Api.ChainJson>("Chain", z.object(chainFields));

export const chains = named<Api.ChainSummaryJson[]>("Chains", z.array(z.object(summaryFields)));

export const chainDetail = named<Api.ChainDetailJson>(
  "ChainDetail",
  z.object({
    ...chainFields,
    ...summaryFields,
    input: json,
    memory: jsonObject,
    usage: z.object({
      calls: z.number(),
      inputTokens: figure,
      outputTokens: figure,
      totalTokens: figure,
      cost: figure,
    }),
    seq: z.number(),
    waits: z.array(
      z.object({ path: z.string(), name: z.string().nullable(), deadline: time.nullable() }),
    ),
  }),
);

export const inbox = named<Api.InboxItemJson[]>(
  "Inbox",
  z.array(z.object({ ...requestFields, flow: z.string(), labels })),
);

export const requestState = named<Api.RequestStateJson>(
  "RequestState",
  z.object({
    ...requestFields,
    state: z.enum(["open", "answered", "expired", "withdrawn"]),
    by: z.string().nullable(),
    variables: jsonObject.nullable(),
    closedAt: time.nullable(),
  }),
);

export const flows = named<Api.FlowJson[]>(
  "Flows",
  z.array(z.object({ name: z.string(), shape, inputSchema: jsonObject.nullable() })),
);

export const caller = named<Api.CallerJson>("Caller", z.object({ user: z.string().nullable() }));

export const event = named(
  "Event",
  z.looseObject({
    seq: z.number(),
    type: z.string(),
    chainId: z.string(),
    path: z.string(),
    at: time,
  }),
);

export const agUiEvent = named("AgUiEvent", z.looseObject({ type: z.string() }));

export const openApi = named("OpenApi", z.looseObject({ openapi: z.string() }));
