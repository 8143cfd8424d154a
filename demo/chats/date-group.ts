/** The heading under which a chat is listed, by the visitor's own calendar. */

const RECENT: [heading: string, daysBack: number][] = [
  ["Today", 0],
  ["Yesterday", 1],
  ["Previous 7 days", 7],
  ["Previous 30 days", 30],
];
const MONTH = new Intl.DateTimeFormat("en", { month: "long", year: "numeric" });

export function dateGroupOf(timeMs: number, now: Date): string {
  const midnight = (daysBack: number) =>
    new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysBack);
  const date = new Date(timeMs);
  if (Number.isNaN(date.getTime())) return "No date";
  return RECENT.find(([, daysBack]) => date >= midnight(daysBack))?.[0] ?? MONTH.format(date);
}
