import { readFile } from "node:fs/promises";
import { STATUS_CODES } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { Dispatcher } from "undici";
import { isJsonObject, messageOf, parseJson, printable, SpeechError } from "../core/index.js";

export interface RequestOptions {
  /** The `Authorization` header, sent only to the first origin. A user and password in the URL are treated alike. */
  authorization?: string;
  /** Other origins that also get the header, unless a redirect has already passed through an untrusted one. */
  trustedOrigins?: readonly string[];
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** How long the server may stay silent. */
  stallMs?: number;
  /** How many failures in a row end the effort. */
  attempts?: number;
  /** The first pause between attempts; each later one is twice as long. */
  retryMs?: number;
  /** Keeps retrying after `attempts` until the pauses add up to `ms`, and reports the longer pauses to `onWait`. */
  patience?: { ms: number; onWait(message: string): void; onlyIfAnswered?: boolean };
  /** Used in place of `HTTP_PROXY` and `HTTPS_PROXY`. */
  proxy?: string;
  /** A PEM file of the authorities to trust. */
  caFile?: string;
}

export interface Reply {
  /** Where the redirects ended. */
  url: URL;
  status: number;
  header(name: string): string | undefined;
  body: Dispatcher.ResponseData["body"];
}

/** An HTTP answer with an error status. */
export class StatusError extends Error {
  readonly status: number;
  /** What the server gave as the reason. */
  readonly detail: string | undefined;
  readonly retryAfterMs: number;

  constructor(reply: Reply, detail: string | undefined) {
    super(`the server answered ${reply.status} ${STATUS_CODES[reply.status] ?? ""}${detail ? ` (${detail})` : ""}`);
    this.status = reply.status;
    this.detail = detail;
    // The Hub counts requests in windows of five minutes, and tells in this header when the window ends.
    const windowEnd = reply.status === 429 ? /;\s*t\s*=\s*(\d+)/.exec(reply.header("ratelimit") ?? "")?.[1] : undefined;
    // Retry-After is a number of seconds or a date.
    const retryAfter = reply.header("retry-after") ?? "";
    const askedMs = /^\s*[\d.]+\s*$/.test(retryAfter) ? 1000 * Number(retryAfter) : Date.parse(retryAfter) - Date.now();
    this.retryAfterMs = Math.max(askedMs || 0, 1000 * Math.min(Number(windowEnd ?? 0), 300));
  }
}

/** A failure that another attempt would only repeat. */
export class FinalError extends Error {}

const CONNECT_MS = 15_000;
const LONGEST_OWN_PAUSE_MS = 60_000;
/** Give up if a server asks for a pause that is longer than both this and the caller's patience. */
const LONGEST_ASKED_PAUSE_MS = 300_000;
const MOST_ERROR_BYTES = 4096;
const MAX_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const LOCAL_FAILURES = /^(ENOSPC|EDQUOT|EACCES|EROFS|EISDIR|ENOTDIR|ENOENT|ERR_INVALID_URL|UND_ERR_INVALID_ARG)$/;
const CERTIFICATE_FAILURES = /CERT|UNABLE_TO_VERIFY/;

/**
 * Makes one GET and follows its redirects. The connection lasts as long as `read` does. undici can follow redirects
 * too, but it drops the token between the Hub's own hosts, and its retries ignore the Hub's rate header.
 */
export async function get<T>(address: string, options: RequestOptions, read: (reply: Reply) => Promise<T>): Promise<T> {
  let url = new URL(address);
  let authorization = options.authorization ?? basicAuthorization(url);
  const { signal, stallMs = 60_000 } = options;
  const hangUp = new AbortController();
  const agent = await createAgent(options, hangUp.signal);
  try {
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const answer = agent.request({
        origin: url.origin,
        path: url.pathname + url.search,
        method: "GET",
        signal,
        headersTimeout: 0,
        bodyTimeout: stallMs,
        headers: { "user-agent": "speechtok", "accept-encoding": "identity", ...options.headers, authorization },
      });
      const { statusCode, headers, body } = await within(stallMs, signal, answer);
      // A body that nobody reads reports its end as an error, which must not go unhandled.
      body.on("error", () => {});
      const header = (name: string) => [headers[name]].flat()[0];
      const reply = { url, status: statusCode, header, body };
      const location = header("location");
      if (!REDIRECTS.has(statusCode) || !location) {
        if (statusCode >= 300) throw new StatusError(reply, await reasonOf(reply));
        return await read(reply);
      }
      body.destroy();
      const next = new URL(location, url);
      if (next.protocol !== "https:" && next.protocol !== url.protocol) {
        throw new FinalError(`it redirects to ${withoutSecrets(next.href)}, which is not HTTPS`);
      }
      if (next.origin !== url.origin && !options.trustedOrigins?.includes(next.origin)) authorization = undefined;
      url = next;
    }
    throw new FinalError(`it redirects more than ${MAX_REDIRECTS} times`);
  } finally {
    const destroyed = agent.destroy();
    hangUp.abort();
    await destroyed;
  }
}

/** Reads the server's reason for an error. The Hub gives it in a header, or as `error` in a JSON body. */
async function reasonOf({ header, body }: Reply): Promise<string | undefined> {
  const isShortJson =
    header("content-type")?.includes("json") && !(Number(header("content-length")) > MOST_ERROR_BYTES);
  let reason: unknown = header("x-error-message");
  if (!reason && isShortJson) {
    let text = "";
    try {
      for await (const chunk of body) {
        text += chunk;
        if (text.length > MOST_ERROR_BYTES) break;
      }
    } catch {
      // The status alone will do.
    }
    const content = parseJson(text);
    reason = isJsonObject(content) ? content.error : undefined;
  }
  return typeof reason === "string" ? printable(reason).slice(0, 500) : undefined;
}

/** Where in the file the body starts, and the size of the whole file. */
export function extentOf(reply: Reply): { position: number; total: number | undefined } {
  if (reply.status !== 206) return { position: 0, total: Number(reply.header("content-length")) || undefined };
  const [, start, total] = /^bytes (\d+)-\d+\/(\d+|\*)$/.exec(reply.header("content-range") ?? "") ?? [];
  return { position: Number(start), total: Number(total) || undefined };
}

/** Fetches a small document, with retries. */
export function getText(address: string, options: RequestOptions): Promise<Reply & { text: string }> {
  const read = async (reply: Reply) => ({ ...reply, text: await reply.body.text() });
  return withRetries(address, options, () => get(address, options, read));
}

/**
 * Repeats `attempt` while its failures may be temporary. An attempt that calls `advanced` resets the count of failures.
 * @throws {@link SpeechError} `ABORTED`, or `DOWNLOAD_FAILED` with the last failure as its cause.
 */
export async function withRetries<T>(
  address: string,
  { signal, attempts = 4, retryMs = 500, patience }: RequestOptions,
  attempt: (advanced: () => void) => Promise<T>,
): Promise<T> {
  let [failures, pausedMs] = [0, 0];
  for (;;) {
    try {
      signal?.throwIfAborted();
      return await attempt(() => {
        [failures, pausedMs] = [0, 0];
      });
    } catch (error) {
      const answered = error instanceof StatusError;
      const patienceMs = patience && (answered || !patience.onlyIfAnswered) ? patience.ms : 0;
      const ownMs = Math.min(retryMs * 2 ** failures++, LONGEST_OWN_PAUSE_MS);
      const pauseMs = Math.max(ownMs, answered ? error.retryAfterMs : 0);
      const goesOn =
        (failures < attempts || pausedMs < patienceMs) && pauseMs <= Math.max(patienceMs, LONGEST_ASKED_PAUSE_MS);
      const failure = downloadFailure(address, error, signal);
      if (signal?.aborted || !goesOn || !mayPass(error)) throw failure;
      // The first few pauses are too short to report.
      if (pauseMs >= 4 * retryMs)
        patience?.onWait(`${failure.message} Waiting ${Math.ceil(pauseMs / 1000)} s to try again.`);
      pausedMs += pauseMs;
      // An abort ends the pause, and the next round reports it.
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }
}

export function downloadFailure(address: string, cause: unknown, signal?: AbortSignal): SpeechError {
  const shown = withoutSecrets(address);
  if (signal?.aborted) return new SpeechError("ABORTED", `The download of ${shown} was aborted.`, { cause });
  if (cause instanceof SpeechError) return cause;
  const reason = messageOf(cause) || codeOf(cause);
  const cure = CERTIFICATE_FAILURES.test(codeOf(cause))
    ? " If your network has its own certificate authority, name its PEM file in NODE_EXTRA_CA_CERTS."
    : "";
  return new SpeechError("DOWNLOAD_FAILED", `Could not download ${shown}: ${reason}.${cure}`, { cause });
}

/** The HTTP status behind a failed download, if the server gave one. */
export function statusOf(error: unknown): number | undefined {
  const cause = error instanceof SpeechError ? error.cause : error;
  return cause instanceof StatusError ? cause.status : undefined;
}

export function serverMessageOf(error: unknown): string | undefined {
  const cause = error instanceof SpeechError ? error.cause : error;
  return cause instanceof StatusError ? cause.detail : undefined;
}

export function isAbort(error: unknown): boolean {
  return error instanceof SpeechError && error.code === "ABORTED";
}

export function basicAuthorization({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  // A bare % in a password is common, and would make decodeURIComponent throw.
  const bytes = `${username}:${password}`.replace(/%([\da-f]{2})/gi, (_, hex) =>
    String.fromCharCode(Number.parseInt(hex, 16)),
  );
  return `Basic ${Buffer.from(bytes, "latin1").toString("base64")}`;
}

/** Removes the password and the signed query from an address, so that messages don't leak them into a log. */
export function withoutSecrets(address: string): string {
  return address.replace(/^([\w+.-]+:\/\/)?[^/]*@/, "$1").replace(/[?#].*/, "");
}

function mayPass(error: unknown): boolean {
  if (error instanceof StatusError) return error.status >= 500 || error.status === 408 || error.status === 429;
  if (error instanceof FinalError || error instanceof SpeechError) return false;
  return !LOCAL_FAILURES.test(codeOf(error)) && !CERTIFICATE_FAILURES.test(codeOf(error));
}

function codeOf(error: unknown): string {
  return String((error as NodeJS.ErrnoException | undefined)?.code ?? "");
}

/** Adds a time limit and an abort. undici heeds neither while it waits for a connection, or for a proxy's tunnel. */
async function within<T>(limitMs: number, signal: AbortSignal | undefined, answer: Promise<T>): Promise<T> {
  const settled = new AbortController();
  const silence = sleep(limitMs, undefined, { signal: AbortSignal.any([settled.signal, signal ?? settled.signal]) });
  const timeOut = silence.then(() => Promise.reject(new Error(`no answer came in ${limitMs / 1000} s`)));
  return Promise.race([answer, timeOut]).finally(() => settled.abort());
}

/** `hangUp` closes the sockets that are still connecting, which would keep the process alive. */
async function createAgent({ proxy, caFile }: RequestOptions, hangUp: AbortSignal): Promise<Dispatcher> {
  // Imported here so that a start with everything cached does not pay for it.
  const { EnvHttpProxyAgent } = await import("undici");
  const { env } = process;
  const connect = { signal: hangUp, timeout: CONNECT_MS, ca: caFile ? await readFile(caFile, "utf8") : undefined };
  return new EnvHttpProxyAgent({
    httpProxy: withScheme(proxy || env.http_proxy || env.HTTP_PROXY),
    httpsProxy: withScheme(proxy || env.https_proxy || env.HTTPS_PROXY),
    // Many proxies allow CONNECT to port 443 alone.
    proxyTunnel: false,
    connect,
    requestTls: connect,
    proxyTls: connect,
  });
}

/** curl and pip take a bare `host:port` for a proxy. */
function withScheme(proxy: string | undefined): string | undefined {
  return proxy && !proxy.includes("://") ? `http://${proxy}` : proxy;
}
