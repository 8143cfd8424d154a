/** The languages that Whisper has tokens for, by the codes and names that OpenAI gives them. */

const LIST = `
  af afrikaans, am amharic, ar arabic, as assamese, az azerbaijani, ba bashkir, be belarusian, bg bulgarian,
  bn bengali, bo tibetan, br breton, bs bosnian, ca catalan, cs czech, cy welsh, da danish, de german,
  el greek, en english, es spanish, et estonian, eu basque, fa persian, fi finnish, fo faroese, fr french,
  gl galician, gu gujarati, ha hausa, haw hawaiian, he hebrew, hi hindi, hr croatian, ht haitian creole,
  hu hungarian, hy armenian, id indonesian, is icelandic, it italian, ja japanese, jw javanese, ka georgian,
  kk kazakh, km khmer, kn kannada, ko korean, la latin, lb luxembourgish, ln lingala, lo lao, lt lithuanian,
  lv latvian, mg malagasy, mi maori, mk macedonian, ml malayalam, mn mongolian, mr marathi, ms malay,
  mt maltese, my myanmar, ne nepali, nl dutch, nn nynorsk, no norwegian, oc occitan, pa punjabi, pl polish,
  ps pashto, pt portuguese, ro romanian, ru russian, sa sanskrit, sd sindhi, si sinhala, sk slovak,
  sl slovenian, sn shona, so somali, sq albanian, sr serbian, su sundanese, sv swedish, sw swahili,
  ta tamil, te telugu, tg tajik, th thai, tk turkmen, tl tagalog, tr turkish, tt tatar, uk ukrainian,
  ur urdu, uz uzbek, vi vietnamese, yi yiddish, yo yoruba, yue cantonese, zh chinese`;

/** From code to name. */
export const LANGUAGES: ReadonlyMap<string, string> = new Map(
  LIST.split(",").map((entry) => {
    const [code = "", ...words] = entry.trim().split(" ");
    return [code, words.join(" ")];
  }),
);

/** Browsers' codes, and other names, where Whisper's differ. */
const ALIASES = new Map(
  Object.entries({
    fil: "tl",
    iw: "he",
    jv: "jw",
    nb: "no",
    burmese: "my",
    castilian: "es",
    filipino: "tl",
    flemish: "nl",
    haitian: "ht",
    letzeburgesch: "lb",
    mandarin: "zh",
    moldavian: "ro",
    moldovan: "ro",
    panjabi: "pa",
    pushto: "ps",
    sinhalese: "si",
    valencian: "ca",
  }),
);

/** The code for "de", "DE", "de-AT", "de_AT", "German" or "<|de|>". */
export function languageCodeOf(spelling: string): string | undefined {
  const text = spelling.trim().toLowerCase();
  const [given = ""] = text.replace(/^<\|(.+)\|>$/, "$1").split(/[-_]/);
  if (LANGUAGES.has(given)) return given;
  return ALIASES.get(given) ?? [...LANGUAGES].find(([, name]) => name === given)?.[0];
}
