// What witling gives to a package. The web's APIs, such as `fetch`, come from the `lib` in tsconfig.json.

declare module "witling" {
  /** A schema of a library such as zod, Valibot or ArkType. See https://standardschema.dev. */
  export interface StandardSchema<Input = unknown, Output = Input> {
    readonly "~standard": { readonly types?: { readonly input: Input; readonly output: Output } | undefined };
  }

  export type JsonSchema = { readonly [keyword: string]: unknown };

  // biome-ignore lint/suspicious/noExplicitAny: Only a schema knows what JSON holds, and TypeScript cannot read one.
  type Json = any;
  type Checked<Schema> = Schema extends StandardSchema<infer _, infer Output> ? Output : Json;
  type Unchecked<Schema> = Schema extends StandardSchema<infer Input, infer _> ? Input : unknown;

  export interface Definition<Input, Output, Result> {
    /** What the tool does, for the model. */
    description?: string;
    /** Arguments that do not fit are refused, and `run` is not called. */
    input?: Input;
    /** A value that does not fit is a crash. */
    output?: Output;
    title?: string;
    annotations?: {
      readOnlyHint?: boolean;
      destructiveHint?: boolean;
      idempotentHint?: boolean;
      openWorldHint?: boolean;
    };
    run(args: Checked<Input>): Result;
  }

  /** Defines a tool by its schemas. Export the result, whose name the tool takes. */
  export function tool<
    Input extends StandardSchema | JsonSchema = JsonSchema,
    Output extends StandardSchema | JsonSchema = JsonSchema,
    Result extends Returned<Unchecked<Output>> = Returned<Unchecked<Output>>,
  >(definition: Definition<Input, Output, Result>): (args: Checked<Input>) => Result;

  type Returned<Value> = Value | Answer<Value> | Promise<Value | Answer<Value>>;

  /** A tool's value, and what the model is shown beside it. */
  export interface Answer<Value = unknown> {
    readonly value: Value;
    withText(text: string): this;
    /** Shows a PNG, JPEG, GIF or WebP file that is on the volume. */
    withImageFile(path: string): this;
    withImage(bytes: ArrayBuffer | ArrayBufferView): this;
  }

  export function answer<Value>(value: Value): Answer<Value>;

  /** Files, by absolute paths under /volume, /package and /skills. Writing makes any missing folders. */
  export const fs: {
    readText(path: string): string;
    readBytes(path: string): Uint8Array<ArrayBuffer>;
    writeText(path: string, text: string): void;
    writeBytes(path: string, bytes: ArrayBuffer | ArrayBufferView): void;
    exists(path: string): boolean;
    /** Saves what comes in pieces, and gives its size. The file is replaced whole, or not at all. */
    writeStream(
      path: string,
      source: Response | Blob | ReadableStream | AsyncIterable<Uint8Array | string>,
    ): Promise<number>;
    /** A blob that reads the file only as it is needed, such as while `fetch` sends it. */
    openBlob(path: string, type?: string): Blob;
  };

  type Callable = (args?: unknown) => Promise<Json>;

  /** `tools.PACKAGE.TOOL(args)` or `tools["PACKAGE__TOOL"](args)` calls a tool that this package was granted. */
  export const tools: Record<string, Callable & Record<string, Callable>>;

  /** What a failed call of another tool throws. A tool may throw this, or any other error. */
  export class ToolError extends Error {
    readonly tool?: string;
    readonly status?: "error" | "refused" | "crash";
  }
}

// These merge with the declarations of @types/node, for a project that has those.
declare namespace NodeJS {
  interface ProcessEnv {
    [name: string]: string | undefined;
  }
  interface Process {
    env: ProcessEnv;
  }
}
declare var process: NodeJS.Process;
