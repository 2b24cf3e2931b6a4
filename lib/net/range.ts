import { extentOf, get, type Reply, type RequestOptions, withRetries } from "./http.js";

export interface Part {
  bytes: Uint8Array;
  /** Where the redirects ended. */
  url: URL;
}

/**
 * A part of a file, with retries. Undefined if the server does not serve parts.
 * @throws {@link SpeechError} `DOWNLOAD_FAILED` or `ABORTED`.
 */
export function getRange(
  url: string,
  offset: number,
  length: number,
  options: RequestOptions,
): Promise<Part | undefined> {
  const headers = { ...options.headers, range: `bytes=${offset}-${offset + length - 1}` };
  const read = async (reply: Reply) => {
    if (reply.status !== 206 || extentOf(reply).position !== offset) return undefined;
    const bytes = new Uint8Array(length);
    let done = 0;
    for await (const chunk of reply.body as AsyncIterable<Buffer>) {
      bytes.set(chunk.subarray(0, length - done), done);
      done += chunk.length;
      if (done >= length) return { bytes, url: reply.url };
    }
    throw new Error(`it ended after ${done} of ${length} bytes`);
  };
  return withRetries(url, options, () => get(url, { ...options, headers }, read));
}
