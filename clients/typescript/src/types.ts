// Names for the API's types, and the types of what only the command line reports.
import type { components, operations } from "./schema.js";

type Schemas = components["schemas"];
type BodyOf<Name extends keyof operations> =
  NonNullable<operations[Name]["requestBody"]> extends { content: { "application/json": infer T } }
    ? T
    : never;
type AnswerOf<Name extends keyof operations, Status extends number = 200> = operations[Name]["responses"] extends {
  [_ in Status]: { content: { "application/json": infer T } };
}
  ? T
  : never;

export type Capacity = Schemas["Capacity"];
export type Change = Schemas["ChangeLine"];
export type ChangedFile = Schemas["ChangedFile"];
export type Credential = Schemas["Credential"];
export type CredentialUse = Schemas["CredentialUse"];
export type Diff = Schemas["Diff"];
export type Event = Schemas["Event"];
export type Exit = Schemas["Exit"];
export type File = Schemas["File"];
export type Key = Schemas["Key"];
export type Mount = Schemas["Mount"];
export type Network = Schemas["Network"];
export type Node = Schemas["Node"];
export type Port = Schemas["Port"];
export type Problem = Schemas["Problem"];
export type ProcessInfo = Schemas["Process"];
export type Sample = Schemas["Sample"];
export type SandboxInfo = Schemas["Sandbox"];
export type Secret = Schemas["Secret"];
export type Secrets = Schemas["Secrets"];
export type Snapshot = Schemas["Snapshot"];
export type Template = Schemas["Template"];
export type Volume = Schemas["Volume"];
export type AuditLine = Schemas["AuditLine"];
export type Build = Schemas["Build"];
export type BuildLine = Schemas["BuildLine"];
export type OutputLine = Schemas["OutputLine"];

/** A list of arguments, or one string for the shell. */
export type Command = Schemas["Command"]["command"];
export type CommandOptions = Omit<Schemas["Command"], "command">;
export type CreateRequest = BodyOf<"createSandbox">;
export type ForkOptions = BodyOf<"forkSandbox">;
export type CheckpointOptions = BodyOf<"checkpointSandbox">;
export type Limits = BodyOf<"setSnapshotLimits">;
export type ResumeOptions = BodyOf<"resumeSandbox">;
export type TtlOptions = BodyOf<"setTtl">;
export type VolumeOptions = Omit<BodyOf<"createVolume">, "name">;
export type Binding = Omit<BodyOf<"setCredential">, "value">;
export type GrantTerms = BodyOf<"grantCredential">;
export type PortRule = BodyOf<"putPort">;
export type KeyOptions = BodyOf<"createKey">;
export type ConsoleLink = AnswerOf<"makeConsoleLink", 201>;
export type Login = AnswerOf<"redeemLogin", 201>;
export type Drain = AnswerOf<"drainNode">;
export type Health = AnswerOf<"getHealth">;
export type Listener = AnswerOf<"getListener">;
export type LoginLink = AnswerOf<"makeLoginLink">;
export type Verification = AnswerOf<"verifySnapshot">;

/** A piece of a command's output, which begins at `offset` in its stream; or last its end. */
export type Output =
  | { type: "stdout" | "stderr"; offset: number; data: Buffer }
  | { type: "exit"; exit: Exit };

export interface Result extends Exit {
  stdout: string;
  stderr: string;
  stdoutBytes: Buffer;
  stderrBytes: Buffer;
  /** Output is missing: the guest kept no more, or `maxOutput` was met. */
  truncated: boolean;
}

export interface Finding {
  /** The fingerprint that allows it. */
  id: string;
  kind: string;
  part: string;
  offset: number;
  count: number;
  /** It shows nothing of the secret. */
  preview: string;
  /** For people: its files and processes, or why it has none. */
  where: string;
  files: string[];
  processes: { program: string; pid: number }[];
}

export interface ScanReport {
  /** A scan that was cut short is not clean, even with no findings. */
  clean: boolean;
  findings: Finding[];
}

export interface Probe {
  verdict: "unique" | "shared" | "inherent" | "kept" | "error";
  distinct?: number;
  value?: number;
  unit?: string;
  error?: string;
}

/** What `unclone audit --json` prints. */
export interface AuditReport {
  clones: number;
  template: string;
  modes: Record<string, { probes: Record<string, Probe> }>;
  vmm?: string;
  skipped?: string[];
  /** In an audit of another platform, these take the place of the last two. */
  driver?: string;
  not_measured?: Record<string, string>;
  left_behind?: string[];
}
