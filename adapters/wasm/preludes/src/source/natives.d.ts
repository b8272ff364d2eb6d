// What the engine's Rust gives to the prelude. `javascript/src/natives` has the other side.

// biome-ignore lint/suspicious/noExplicitAny: An author's values reach the prelude unchecked, as they reach a browser.
type Any = any;
type Bytes = Uint8Array<ArrayBuffer>;
type Pairs = [string, string][];

/** The kind of a file, its size, and when it was last read, written and changed, in milliseconds. */
type NativeStat = [kind: "file" | "directory" | "link" | "other", size: number, ...times: number[]];

/** The name of one part of a URL, as the class `URL` has it. */
type UrlPart = "protocol" | "username" | "password" | "host" | "hostname" | "port" | "pathname" | "search" | "hash";

declare const natives: {
  log(level: string, message: string): void;
  /** Milliseconds on a clock that only goes forward. */
  now(): number;
  random(): number;
  randomBytes(length: number): Bytes;
  environment(): Pairs;
  /** Whether anything has been used that another call would find different. */
  isImpure(): boolean;

  /** Gives the name of the module that `specifier` means in the module `from`, or throws. */
  resolve(from: string, specifier: string): string;
  /** The function whose body is this module, unless it is an ES module. */
  wrapper(name: string): Any;
  /** Imports a module. It gives the exports, and a promise if the module is still awaiting something. */
  evaluate(name: string): [Any, Promise<void> | undefined];
  /** The line on which `from` imports the module `name`. */
  importLine(from: string, name: string): number | undefined;
  /** The frames of a stack that are in the package's files, at their places in its source. */
  frames(stack: string): string[];

  runJobs(): void;
  /** Takes the reasons of the promises that were rejected with nobody waiting. */
  takeRejections(): unknown[];
  /** Waits for at most `timeout` milliseconds, and gives the indexes of the events that have happened. */
  wait(events: [id: number, isWrite: boolean][], timeout: number | undefined): number[];
  /** Lets go of a call, a request, a file or a decoder. */
  close(id: number): void;

  startCall(tool: string, args: string): number;
  finishCall(id: number): [status: "ok" | "error" | "refused" | "crash", text: string];

  newRequest(method: string, url: string, headers: Pairs, hasBody: boolean): number;
  /** Sends the head. Without a `length`, a body is sent in chunks. */
  send(id: number, length: number | undefined): void;
  /** Gives how many bytes were taken, or nothing if no more are wanted. */
  upload(id: number, bytes: Bytes): number | undefined;
  endUpload(id: number): void;
  /** Gives nothing until the head of the response has come. */
  response(id: number): [status: number, statusText: string, url: string, headers: Pairs] | undefined;
  /** Turns the request into the one that follows its redirect, and tells whether that has a body. */
  redirect(id: number, status: number, location: string): boolean;
  /** Gives what has come of the body, which may be no bytes, or nothing at its end. */
  download(id: number): Bytes | undefined;

  // Each of these throws an error whose message is a code, such as `ENOENT`.
  mounts(): string[];
  open(path: string, flags: string): number;
  read(id: number, length: number, offset: number): Bytes;
  write(id: number, bytes: Uint8Array, offset: number): void;
  resize(id: number, size: number): void;
  statOpen(id: number): NativeStat;
  stat(path: string, followsLinks: boolean): NativeStat;
  list(path: string): [name: string, kind: NativeStat[0]][];
  makeDirectory(path: string): void;
  removeDirectory(path: string): void;
  removeFile(path: string): void;
  rename(from: string, to: string): void;

  /** Gives nothing for a URL that is not valid. */
  parseUrl(url: string, base: string | undefined): string | undefined;
  urlPart(url: string, part: UrlPart | "origin"): string;
  withUrlPart(url: string, part: UrlPart, value: string): string;
  parseQuery(query: string): Pairs;
  encodeQuery(pairs: Pairs): string;

  encodeUtf8(text: string): Bytes;
  /** Gives the name of an encoding, in lower case, if `label` stands for one. */
  encodingName(label: string): string | undefined;
  newDecoder(name: string, keepsBom: boolean): Any;
  /** Gives nothing if the bytes are not valid and that `isFatal`. */
  decode(decoder: Any, bytes: Uint8Array, isLast: boolean, isFatal: boolean): string | undefined;

  /** Starts a digest, or with a `key` an HMAC. Gives nothing for an unknown algorithm. */
  newHash(algorithm: string, key: Uint8Array | undefined): Any;
  updateHash(hash: Any, bytes: Uint8Array): void;
  finishHash(hash: Any): Bytes;
};

// QuickJS has these, and TypeScript's `esnext` does not.
declare class DOMException extends Error {
  constructor(message?: string, name?: string);
}
declare function queueMicrotask(callback: () => void): void;
