/** String formats, as patterns. Each admits only valid strings, and leaves out the rare forms. */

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

export const STRING_FORMATS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    date: DATE,
    time: TIME,
    "date-time": `${DATE}T${TIME}`,
    duration: String.raw`P(?=.)(\d+W|(\d+Y)?(\d+M)?(\d+D)?(${HOURS})?)`,
    email: String.raw`[\w'+-]+(\.[\w'+-]+)*@${DOMAIN}`,
    hostname: String.raw`${LABEL}(\.${LABEL}){0,5}`,
    ipv4: String.raw`${OCTET}(\.${OCTET}){3}`,
    ipv6: [`${GROUP}(:${GROUP}){7}`, ...[0, 1, 2, 3, 4, 5, 6, 7].map(shortened)].join("|"),
    uri: URI,
    uuid: `${HEX}{8}(-${HEX}{4}){3}-${HEX}{12}`,
  }).map(([name, pattern]) => [name, `^(${pattern})$`]),
);
