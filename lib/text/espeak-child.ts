import { type ChildProcessByStdio, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { abortError, onAbort, SpeechError } from "../core/index.js";
import {
  decodeReply,
  type EspeakSettings,
  encodeText,
  espeakArguments,
  espeakProgram,
} from "../setup/espeak-program.js";

const IDLE_MS = 5000;
/** Texts run in forks, so the main process dies only if it is killed. The text is not at fault, so it is retried. */
const MAX_DEATHS = 2;

interface Request {
  /** Undefined for a request that only waits for espeak-ng to start. */
  chunks?: readonly string[];
  deaths: number;
  abandoned: boolean;
  resolve(lines: string[]): void;
  reject(error: SpeechError): void;
}

/**
 * One espeak-ng process, which answers in order (Note [One fork per text] in native/espeak/main.cpp). It is started
 * when needed, again if it dies, and ended when idle. It keeps this process alive only while an answer is awaited.
 */
export class EspeakChild {
  #requests: Request[] = [];
  #child: ChildProcessByStdio<Socket, Socket, null> | undefined;
  #greeting: string[] | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(private readonly settings: EspeakSettings) {}

  get load(): number {
    return this.#requests.length;
  }

  /** Resolves to espeak-ng's version, once it has started. */
  async version(): Promise<string> {
    const [version = ""] = this.#greeting ?? (await this.#ask(undefined));
    return version;
  }

  /**
   * @param chunks - At least one. None is empty or holds a NUL.
   * @returns What espeak-ng makes of each.
   */
  transcribe(chunks: readonly string[], signal?: AbortSignal): Promise<string[]> {
    return this.#ask(chunks, signal);
  }

  #ask(chunks: Request["chunks"], signal?: AbortSignal): Promise<string[]> {
    let stopListening = () => {};
    return new Promise<string[]>((resolve, reject) => {
      const request = { chunks, deaths: 0, abandoned: false, resolve, reject };
      stopListening = onAbort(signal, () => {
        request.abandoned = true;
        reject(abortError(signal));
        this.#stopIfUnwanted();
      });
      this.#requests.push(request);
      if (!this.#child) this.#start();
      else if (chunks && this.#child.pid !== undefined) this.#child.stdin.write(encodeText(chunks));
      this.#holdWhileBusy();
    }).finally(() => stopListening());
  }

  #start(): void {
    const child = spawn(espeakProgram(), espeakArguments(this.settings), { stdio: ["pipe", "pipe", "ignore"] });
    child.on("error", (cause) => this.#child === child && this.#failAll(notStarted(cause)));
    this.#child = child as ChildProcessByStdio<Socket, Socket, null>;
    if (child.pid === undefined) return;
    child.on("close", (status, signal) => this.#child === child && this.#died(signal ?? `exit status ${status}`));
    // Ignore a broken pipe, since the "close" event reports the failure.
    child.stdin.on("error", () => {});
    let pending = "";
    child.stdout.setEncoding("utf8").on("data", (data: string) => {
      const [first = "", ...rest] = data.split("\0");
      const replies = [pending + first, ...rest];
      pending = replies.pop() ?? "";
      for (const reply of replies) if (this.#child === child) this.#receive(reply);
    });
    for (const { chunks } of this.#requests) if (chunks) child.stdin.write(encodeText(chunks));
  }

  #receive(reply: string): void {
    const { lines, error } = decodeReply(reply, this.settings.language);
    if (this.#greeting) {
      const request = this.#requests.shift();
      if (error) request?.reject(error);
      else request?.resolve(lines);
    } else if (error) {
      this.#failAll(error);
    } else {
      this.#greeting = lines;
      for (const request of this.#requests) if (!request.chunks) request.resolve(lines);
      this.#requests = this.#requests.filter(({ chunks }) => chunks);
    }
    this.#stopIfUnwanted();
    this.#holdWhileBusy();
  }

  #died(ending: string): void {
    const started = this.#greeting !== undefined;
    this.#stop();
    const [first] = this.#requests;
    if (first && ++first.deaths === MAX_DEATHS) {
      const problem = `espeak-ng's process ended twice (${ending})`;
      if (!started) this.#failAll(new SpeechError("SETUP_FAILED", `${problem} as it started. Install it again.`));
      this.#requests.shift()?.reject(new SpeechError("PHONEMES_FAILED", `${problem} on this text. Try it again.`));
    }
    this.#requests = this.#requests.filter(({ abandoned }) => !abandoned);
    if (this.load > 0) this.#start();
  }

  #failAll(error: SpeechError): void {
    this.#stop();
    for (const request of this.#requests.splice(0)) request.reject(error);
  }

  #stopIfUnwanted(): void {
    if (this.load > 0 && this.#requests.every(({ abandoned }) => abandoned)) this.#failAll(abortError(undefined));
  }

  #stop(): void {
    clearTimeout(this.#idle);
    if (this.#child?.pid !== undefined) this.#child.kill("SIGKILL");
    this.#child = undefined;
    this.#greeting = undefined;
  }

  #holdWhileBusy(): void {
    clearTimeout(this.#idle);
    const child = this.#child;
    if (child?.pid === undefined) return;
    for (const handle of [child, child.stdin, child.stdout]) handle[this.load > 0 ? "ref" : "unref"]();
    if (this.load === 0) this.#idle = setTimeout(() => this.#stop(), IDLE_MS).unref();
  }
}

function notStarted(cause: NodeJS.ErrnoException): SpeechError {
  if (cause.code === "ENOENT") {
    return new SpeechError("SETUP_REQUIRED", "The phonemizer is not built yet. Run `speechtok setup`.", { cause });
  }
  const cure = "Check its permissions, and the limits on processes and open files.";
  return new SpeechError("SETUP_FAILED", `${espeakProgram()} does not start (${cause.message}). ${cure}`, { cause });
}
