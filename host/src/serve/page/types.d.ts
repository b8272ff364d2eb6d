// What the server's routes give, as far as the page reads it.

export interface Schema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
}

export interface Tool {
  name: string;
  description?: string;
  inputSchema: Schema;
}

export interface Needs {
  hosts: string[];
  credentials: string[];
  gateway: string[];
  data: boolean;
}

export interface Package {
  name: string;
  state: "ready" | "loading" | "failed";
  stale: boolean;
  served: boolean;
  runsScripts: boolean;
  error: string | null;
  description: string | null;
  needs: Needs | null;
  granted: Needs | null;
  ungranted: string[] | null;
  tools: Tool[];
}

export interface Call {
  id: string;
  package: string | null;
  tool: string;
  session: string | null;
  token?: string;
  subject?: string;
  status: string;
  kind?: string;
  reason?: string;
  newestDigest?: string;
  traceId?: string;
  startedMs: number;
  elapsedMs: number;
  gatewayCalls: number;
  gateway?: { tool: string; depth: number; status: string }[];
}

export interface Block {
  type: string;
  text?: string;
  mimeType?: string;
  data?: string;
}

export interface Report {
  value?: unknown;
  content?: Block[];
  message?: string;
  stderr?: string;
  logs?: { level: string; message: string; package?: string }[];
}

export interface Session {
  name: string;
  bytes?: number;
}

export interface Entry {
  path: string;
  type: "file" | "directory";
  bytes: number | null;
  modifiedMs: number;
}

export interface Status {
  token: string | null;
  subject: string | null;
  session: string | null;
  problems: { of: string; message: string }[];
}
