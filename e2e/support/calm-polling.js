/**
 * While it waits for the GPU, Dawn polls through `setImmediate` and so fills a core, which a software GPU
 * needs for the work itself. This spaces the calls of a native callback a millisecond apart.
 */
const { setImmediate: immediately } = globalThis;

function calmly(callback, ...values) {
  const isNative = String(callback).includes("[native code]") && !callback.name.startsWith("bound");
  return isNative ? setTimeout(callback, 1, ...values) : immediately(callback, ...values);
}

globalThis.setImmediate = Object.defineProperties(calmly, Object.getOwnPropertyDescriptors(immediately));
