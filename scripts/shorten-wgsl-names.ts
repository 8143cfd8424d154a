/** Renames what WGSL declares, for the browser's build. */
const FUNCTION_START = /^fn \w+/gm;
const MODULE_NAME = /(?<=^(?:fn|const|struct|alias|var<workgroup>|var<private>) )\w+/gm;
const CONSTANT = /\b[A-Z]+(_[A-Z]+)+\b/g;
const COMMENT = /\/\/.*/g;
/** As in `Number.MAX_VALUE`. The members of a shader's `constants` are ours. */
const MEMBER = /(?<=(?<!\.|constants)\.)\w+/g;
const TOKEN = /\/\/.*|@builtin\(\w+\)|[.@]?\w+|[{};]/g;
const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/**
 * Short names for the module-scope declarations of all `fragments`, which call each other by name. A name stays if the
 * `scripts` that generate WGSL spell it, or could build it in a template, as in `${name}Rows`. So does one with no
 * capital, which could be a built-in's too. Buffers are bound by name, and always keep theirs.
 *
 * A constant with an underscore is renamed even if scripts spell it, so apply the result to them too. It stays if they
 * read it as a member, which may be the platform's.
 */
export function shortModuleNames(fragments: string, scripts: string): Map<string, string> {
  const spelled = new Set(scripts.match(/\w+/g));
  const starts = scripts.match(/\w{2,}(?=\$\{)/g) ?? [];
  const ends = scripts.match(/(?<=\})\w{2,}/g) ?? [];
  const isBuilt = (name: string) =>
    starts.some((start) => name.startsWith(start)) || ends.some((end) => name.endsWith(end));
  const taken = new Set([...spelled, ...(fragments.match(/\w+/g) ?? [])]);
  const free = [...LETTERS.slice(26)]
    .flatMap((first) => [...LETTERS].map((second) => first + second))
    .filter((name) => !taken.has(name));
  const unspelled = (fragments.match(MODULE_NAME) ?? []).filter(
    (name) => /[A-Z]/.test(name) && !spelled.has(name),
  );
  const constants = fragments.replace(COMMENT, "").match(CONSTANT) ?? [];
  const members = new Set(scripts.match(MEMBER));
  const names = [...new Set([...unspelled, ...constants])].filter(
    (name) => !isBuilt(name) && !members.has(name),
  );
  return new Map(names.map((name, index) => [name, free[index] ?? name]));
}

/** Renames parameters and local variables. A function must start a line. */
export function shortenLocalNames(source: string): string {
  const starts = [0, ...[...source.matchAll(FUNCTION_START)].map(({ index }) => index)];
  const parts = starts.map((start, index) => source.slice(start, starts[index + 1]));
  return parts.map((part, index) => (index > 0 ? shortenInFunction(part) : part)).join("");
}

/** `text` is one function, and the declarations that follow it. */
function shortenInFunction(text: string): string {
  const words = new Set(text.match(/(?<![.\w])\w+/g));
  const letters = [...LETTERS].filter((letter) => !words.has(letter));
  /** From old names to new, outermost first. A `for` has a scope for its counter, which ends with its body. */
  const scopes = [{ names: new Map<string, string>(), endsWithBody: true }];
  /** A name comes into scope after its initializer, which may use an outer one that is spelled the same. */
  let declared: [string, string] | undefined;
  let previous = "";

  const newNameOf = (name: string) =>
    scopes.findLast(({ names }) => names.has(name))?.names.get(name) ?? name;
  const shorten = (name: string) =>
    (name.length > 1 &&
      letters.find((letter) => scopes.every(({ names }) => ![...names.values()].includes(letter)))) ||
    name;

  return text.replace(TOKEN, (token, at: number) => {
    const scope = scopes.at(-1);
    if (!scope || token.startsWith("//")) return token;
    const isDeclaration = /^(let|var|const)$/.test(previous);
    previous = token;
    if (token === "{" || token === "for") {
      scopes.push({ names: new Map(), endsWithBody: token === "for" });
    } else if (token === "}") {
      scopes.pop();
      if (scopes.at(-1)?.endsWithBody) scopes.pop();
    } else if (token === ";") {
      if (declared) scope.names.set(...declared);
      declared = undefined;
    } else if (isDeclaration) {
      declared = [token, shorten(token)];
      return declared[1];
    } else if (scopes.length === 1) {
      // In the signature, only a parameter's name is followed by a colon.
      if (text[at + token.length] !== ":") return token;
      scope.names.set(token, shorten(token));
    }
    return newNameOf(token);
  });
}
