/** The GPU's name, for the heading of a benchmark's figures. */
export async function describeAdapter(): Promise<string> {
  const { vendor, architecture, description } = (await navigator.gpu.requestAdapter())?.info ?? {};
  return [vendor, architecture, description].join(" ");
}
