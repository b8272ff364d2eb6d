// A reactor in AssemblyScript.

import { call, log } from "./embabel";

const INFO: i32 = 1;

// Nothing is ever freed, because the instance serves one call.
export function embabel_alloc(len: i32): usize {
  return heap.alloc(len);
}

export function embabel_dispatch(name: usize, nameLen: i32, args: usize, len: i32): u64 {
  const fn: string = String.UTF8.decodeUnsafe(name, nameLen);
  if (fn === "t.echo") {
    return respond(`{"result":${String.UTF8.decodeUnsafe(args, len)}}`);
  }
  if (fn === "t.log") {
    log(INFO, args, len);
    return respond('{"result":null}');
  }
  if (fn === "t.relay") {
    // The reply is an envelope, already packed.
    return call(args, len);
  }
  if (fn === "t.fail") {
    return respond('{"error":"failed on purpose"}');
  }
  if (fn === "t.trap") {
    throw new Error("trapped on purpose");
  }
  return respond('{"error":"no such function"}');
}

function respond(envelope: string): u64 {
  const bytes: ArrayBuffer = String.UTF8.encode(envelope);
  return (u64(changetype<usize>(bytes)) << 32) | u64(bytes.byteLength);
}
