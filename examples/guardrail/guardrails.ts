import { Message, type Middleware, type ModelRequest } from "batonflow";

const CARD_NUMBER = /\b\d(?:[ -]?\d){12,18}\b/g;

/** Keeps card numbers in what people write from reaching the model's provider. */
export const maskCards: Middleware = (call, next) => {
  if (call.kind !== "model") return next();
  const request = call.input as ModelRequest;
  const messages = request.messages.map((message) => {
    const parts = message.parts.map((part) =>
      part.type === "text" ? { ...part, text: part.text.replace(CARD_NUMBER, "[card]") } : part,
    );
    return new Message(message.role, parts, message);
  });
  return next({ ...request, messages });
};

/** Stops large refunds, whoever asks and whoever approves. The model is told why. */
export function capRefunds(limit: number): Middleware {
  return (call, next) => {
    const isRefund = call.kind === "tool" && call.name === "refund";
    if (isRefund && (call.input as { amount: number }).amount > limit) {
      throw new Error(`Refunds over ${limit} are not allowed here.`);
    }
    return next();
  };
}
