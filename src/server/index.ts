export type { Authorize, Intent } from "./access.js";
export { type App, type AppOptions, createApp } from "./app.js";
export { type ServeOptions, type Server, serve } from "./serve.js";
