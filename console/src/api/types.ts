// Names for the types that are generated from docs/openapi.json.
import type { components } from "../../../clients/typescript/src/schema";

type Schemas = components["schemas"];

export type Allowance = Schemas["Allowance"];
export type AuditLine = Schemas["AuditLine"];
export type AuditReport = Schemas["AuditReport"];
export type BuildLine = Schemas["BuildLine"];
export type Capacity = Schemas["Capacity"];
export type Credential = Schemas["Credential"];
export type CredentialUse = Schemas["CredentialUse"];
export type DaemonEvent = Schemas["Event"];
export type Diff = Schemas["Diff"];
export type Entry = Schemas["File"];
export type Exit = Schemas["Exit"];
export type FleetNode = Schemas["Node"];
export type Key = Schemas["Key"];
export type OutputLine = Schemas["OutputLine"];
export type Port = Schemas["Port"];
export type Problem = Schemas["Problem"];
export type Process = Schemas["Process"];
export type Sample = Schemas["Sample"];
export type Sandbox = Schemas["Sandbox"];
export type Snapshot = Schemas["Snapshot"];
export type Template = Schemas["Template"];
export type Volume = Schemas["Volume"];
