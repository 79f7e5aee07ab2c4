/// <reference lib="esnext.disposable" preserve="true" />
// A client of Unclone's microVM sandboxes. Options in snake_case are the API's own fields.
export { Unclone } from "./client.js";
export type * from "./client.js";
export type { ClientOptions } from "./connection.js";
export type * from "./credentials.js";
export type * from "./daemon.js";
export * from "./errors.js";
export type * from "./filesystem.js";
export type * from "./ports.js";
export type { Abortable, Process, WaitOptions } from "./processes.js";
export type { Sandbox } from "./sandbox.js";
export type * from "./types.js";
export type * from "./volumes.js";
