/** What the scripted engine does, which a test sets, and what the engine was asked. */

export const script = { ...window.script };
export const calls = {};
Object.assign(window, { script, calls });

export async function pause(signal, ms) {
  await new Promise((resolve) => setTimeout(resolve, ms));
  signal?.throwIfAborted();
}
