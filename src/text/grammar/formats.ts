/**
 * String formats, as patterns. What a model may write is always valid, and leaves out the rare forms. To tell
 * that a string does not have a format, as `oneOf` must, takes a second pattern that has them all.
 */
import type { Pattern } from "./pattern-syntax.ts";

const LEAP_YEAR = String.raw`(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)`;
const MONTH_AND_DAY = String.raw`((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)`;
const DATE = String.raw`(\d{4}-${MONTH_AND_DAY}|${LEAP_YEAR}-02-29)`;
const CLOCK = String.raw`([01]\d|2[0-3]):[0-5]\d`;
const TIME = String.raw`${CLOCK}:[0-5]\d(\.\d{1,9})?(Z|[+-]${CLOCK})`;
const LABEL = "[A-Za-z0-9]([A-Za-z0-9-]{0,38}[A-Za-z0-9])?";
const DOMAIN = String.raw`(${LABEL}\.){1,5}[A-Za-z]{2,24}`;
const OCTET = String.raw`(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const HEX = "[0-9A-Fa-f]";
const GROUP = `${HEX}{1,4}`;
const URI_CHARACTER = String.raw`([\w.~!$&'()*+,;=:@/?-]|%${HEX}{2})`;
const URI = String.raw`https?://(${DOMAIN}|localhost)(:[1-9]\d{1,3})?([/?]${URI_CHARACTER}*)?(#${URI_CHARACTER}*)?`;
const HOURS = String.raw`T(?=\d)(\d+H)?(\d+M)?(\d+S)?`;

/** `count` groups of an IPv6 address before "::", and as many after it as there is room for. */
const shortened = (count: number) =>
  `${Array(count).fill(GROUP).join(":")}::${count < 7 ? `(${GROUP}(:${GROUP}){0,${6 - count}})?` : ""}`;

const DURATION = String.raw`P(?=.)(\d+W|(\d+Y)?(\d+M)?(\d+D)?(${HOURS})?)`;
const IPV4 = String.raw`${OCTET}(\.${OCTET}){3}`;
const IPV6 = [`${GROUP}(:${GROUP}){7}`, ...[0, 1, 2, 3, 4, 5, 6, 7].map(shortened)].join("|");
const UUID = `${HEX}{8}(-${HEX}{4}){3}-${HEX}{12}`;
const LOCAL_TIME = String.raw`${CLOCK}:[0-5]\d(\.\d{1,9})?(Z|[+-]${CLOCK})?`;
const POINTER = "(/([^~/]|~[01])*)*";
const BASE64 = "([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?";
const PATH = String.raw`(/?[\w.~-]+(/[\w.~-]*)*|/)?(\?${URI_CHARACTER}*)?(#${URI_CHARACTER}*)?`;

const ANY_CLOCK = String.raw`\d\d:\d\d:\d\d(\.\d+)?`;
const ANY_ZONE = String.raw`([Zz]|[+-]\d\d(:?\d\d)?)`;
const ANY_LABEL = "[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?";
const ANY_ATOM = "[\\w!#$%&'*+/=?^`{|}~-]+";
const ANY_URI_TEXT = String.raw`[\w.~!$&'()*+,;=:@/?#%[\]-]*`;

/** For each format: what a model may write, and a superset of what is valid, where that is more. */
const FORMATS: Record<string, [string, string?]> = {
  date: [DATE],
  time: [TIME, ANY_CLOCK + ANY_ZONE],
  "date-time": [`${DATE}T${TIME}`, String.raw`${DATE}[Tt\s]${ANY_CLOCK}${ANY_ZONE}`],
  "iso-time": [LOCAL_TIME, `${ANY_CLOCK}${ANY_ZONE}?`],
  "iso-date-time": [`${DATE}[T ]${LOCAL_TIME}`, String.raw`${DATE}[Tt\s]${ANY_CLOCK}${ANY_ZONE}?`],
  duration: [DURATION],
  email: [
    String.raw`[\w'+-]+(\.[\w'+-]+)*@${DOMAIN}`,
    String.raw`${ANY_ATOM}(\.${ANY_ATOM})*@${ANY_LABEL}(\.${ANY_LABEL})+`,
  ],
  hostname: [String.raw`${LABEL}(\.${LABEL}){0,5}`, String.raw`${ANY_LABEL}(\.${ANY_LABEL})*\.?`],
  ipv4: [IPV4],
  ipv6: [IPV6, `(${GROUP}:){6}(${GROUP}:${GROUP}|${IPV4})|[0-9A-Fa-f:]*::[0-9A-Fa-f:.]*`],
  uri: [URI, `[A-Za-z][A-Za-z0-9+.-]*:${ANY_URI_TEXT}`],
  "uri-reference": [`${URI}|${PATH}`, `(${ANY_URI_TEXT}"?)*`],
  "uri-template": [String.raw`([\w.~!$&()*+,;=:@/?#-]|%${HEX}{2}|\{[+#./;?&]?\w+(,\w+)*\})*`, "[^ ]*"],
  url: [
    String.raw`(https?|ftp)://([A-Za-z0-9]+(-[A-Za-z0-9]+)*\.)+[A-Za-z]{2,24}(:[1-9]\d{1,3})?(/(${URI_CHARACTER}|#)*)?`,
    String.raw`[^:]{3,5}://\S+`,
  ],
  uuid: [UUID, `([Uu][Rr][Nn]:[Uu][Uu][Ii][Dd]:)?${UUID}`],
  "json-pointer": [POINTER],
  "json-pointer-uri-fragment": [String.raw`#(/([\w.$-]|~[01])*)*`, "#[^ ]*"],
  "relative-json-pointer": [String.raw`(0|[1-9]\d*)(#|${POINTER})`],
  // Ajv is content if one line of the string is base64.
  byte: [BASE64, String.raw`${BASE64}|[^]*[\n\r\u2028\u2029][^]*`],
  regex: [String.raw`\^?(([\w .,:;/@=-]|\\[dswDSW.]|\[(\w|a-z|A-Z|0-9)+\])[*+?]?\|?)*\$?`, "[^]*"],
};

const IPV4_INTERFACE = String.raw`${IPV4}/(3[0-2]|[12]?\d)`;
const IPV6_INTERFACE = String.raw`(${IPV6})/(12[0-8]|1[01]\d|[1-9]?\d)`;
const versioned = (version: number) => `${HEX}{8}-${HEX}{4}-${version}${HEX}{3}-[89ABab]${HEX}{3}-${HEX}{12}`;

/** pydantic's own formats. A validator that does not know one takes any string for it. */
export const EXTRA_FORMATS: ReadonlyMap<string, Pattern> = new Map(
  Object.entries({
    ...Object.fromEntries([1, 3, 4, 5, 6, 7, 8].map((version) => [`uuid${version}`, versioned(version)])),
    base64: BASE64,
    base64url: BASE64.replaceAll("+/", "_-"),
    fraction: String.raw`-?\d+(/[1-9]\d*)?`,
    ipv4interface: IPV4_INTERFACE,
    ipv6interface: IPV6_INTERFACE,
    ipvanyinterface: `${IPV4_INTERFACE}|${IPV6_INTERFACE}`,
    ipvanyaddress: `${IPV4}|${IPV6}`,
  }).map(([name, written]) => [name, { source: `^(${written})$`, superset: "" }]),
);

export const STRING_FORMATS: ReadonlyMap<string, Pattern> = new Map(
  Object.entries(FORMATS).map(([name, [written, valid = written]]) => [
    name,
    { source: `^(${written})$`, superset: `^(${valid})$` },
  ]),
);
