export interface LockOptions {
  signal?: AbortSignal;
  /** Called once, if someone else holds the lock. */
  onWait?: () => void;
  /** How long an owner may give no sign of life. The default outlasts NFS's attribute cache. */
  silenceMs?: number;
}

/** Runs `work` while no other caller, in any process, holds `path`. A killed owner never leaves it stuck. */
export function withLock<T>(path: string, work: () => Promise<T>, options?: LockOptions): Promise<T>;

export function thisHost(): string;
export function processExists(pid: number): boolean;
