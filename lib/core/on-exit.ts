const callbacks = new Set<() => void>();

/**
 * Calls back if the process exits. All callers share one listener, since Node warns of a leak past ten.
 * @returns A function that stops listening.
 */
export function onExit(callback: () => void): () => void {
  if (callbacks.size === 0) process.on("exit", callAll);
  callbacks.add(callback);
  return () => {
    callbacks.delete(callback);
    if (callbacks.size === 0) process.off("exit", callAll);
  };
}

function callAll(): void {
  for (const callback of callbacks) callback();
}
