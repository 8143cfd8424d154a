/** The options of a load in a browser, where a source may be a URL relative to the page. */
import { ShaderLMError } from "../error.ts";
import { type CheckedOptions, readOptions } from "./options.ts";

export function readPageOptions(source: unknown, options: unknown): CheckedOptions {
  const { location, adapterLocation, hubUrl, ...rest } = readOptions(source, options);
  const resolve = <Place>(place: Place) => (typeof place === "string" ? resolveAgainstPage(place) : place);
  return {
    ...rest,
    location: resolve(location),
    adapterLocation: resolve(adapterLocation),
    hubUrl: resolve(hubUrl),
  };
}

/** A worker would resolve a relative URL against its own script. Without a leading dot or slash, `a/b` is a Hub id. */
export function resolveAgainstPage(url: string): string {
  if (!/^\.{0,2}\/|^\.{1,2}$/.test(url)) return url;
  const base = globalThis.document?.baseURI ?? location.href;
  if (URL.canParse(url, base)) return new URL(url, base).href;
  throw new ShaderLMError("invalid-option", `"${url}" is not a URL that can be resolved against ${base}.`);
}
