const waiters = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Runs `action` when the signal aborts, and returns the way to call that off. Many calls may share
 * a signal, so they share one listener: Node warns of a leak from the eleventh on.
 */
export function onAbort(signal: AbortSignal | undefined, action: () => void): () => void {
  if (!signal) return () => {};
  const actions = waiters.get(signal) ?? new Set();
  if (!waiters.has(signal)) {
    waiters.set(signal, actions);
    signal.addEventListener("abort", runAll, { once: true });
  }
  actions.add(action);
  return () => {
    actions.delete(action);
    if (actions.size > 0) return;
    waiters.delete(signal);
    signal.removeEventListener("abort", runAll);
  };
}

function runAll(this: AbortSignal): void {
  for (const action of waiters.get(this) ?? []) action();
}
