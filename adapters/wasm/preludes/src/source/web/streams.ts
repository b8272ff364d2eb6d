// The streams of web-streams-polyfill, as globals.

// The polyfill looks for `AbortController` as it loads.
import "./events.ts";
import * as streams from "web-streams-polyfill";
import { expose } from "../util.ts";

export const { ReadableStream, TransformStream } = streams;
export type Stream = streams.ReadableStream<Bytes>;

/** Whether anything has read from `stream` or cancelled it. The standard has no public way to ask. */
export const isDisturbed = (stream: Stream): boolean => (stream as Any)._disturbed;

/** A stream that asks `next` for bytes only when it is read. `next` gives nothing at the end. */
export function byteStream(next: () => Promise<Bytes | undefined> | Bytes | undefined, cancel?: () => void): Stream {
  const pull = async (controller: streams.ReadableByteStreamController): Promise<void> => {
    const chunk = await next();
    if (chunk?.length === 0) return pull(controller);
    if (chunk) return controller.enqueue(chunk);
    controller.close();
    controller.byobRequest?.respond(0);
  };
  return new ReadableStream({ type: "bytes", pull, cancel }) as Stream;
}

expose({ ...streams });
