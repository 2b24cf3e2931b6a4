export interface LockOptions {
  signal?: AbortSignal;
  /** Called once, if someone else holds the lock. */
  onWait?: () => void;
  /** How long an owner may leave its file untouched before it counts as dead. The default outlasts NFS's caching. */
  silenceMs?: number;
}

/** Runs `work` while no other caller, in any process, holds `path`. A killed owner never leaves it stuck. */
export function withLock<T>(path: string, work: () => Promise<T>, options?: LockOptions): Promise<T>;

export function thisHost(): string;
export function processExists(pid: number): boolean;
