/**
 * Neither engine has `Intl`, and both ignore the arguments of locale-sensitive methods. Here those methods give the
 * en-US, UTC result of Node.js, and throw for any other locale or option.
 */

type Options = Record<string, unknown> | undefined;

/** The CLDR root order of ASCII. Upper case differs from lower case only where all else is equal. */
const ASCII_ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";

function checkArguments(method: string, locales: unknown, options: Options): void {
  const locale = String([locales ?? []].flat()[0] ?? "en-US");
  const option = Object.entries(options ?? {}).find(
    ([name, value]) => value !== undefined && !(name === "timeZone" && value === "UTC"),
  );
  if (/^en(-us)?$/i.test(locale) && !option) return;
  const argument = option ? `the option ${option[0]}` : `the locale ${locale}`;
  throw new RangeError(`${method} cannot apply ${argument}: the sandbox has no Intl, and formats only as en-US in UTC`);
}

function defineMethod<T>(prototype: object, name: string, format: (value: T) => string): void {
  Object.defineProperty(prototype, name, {
    value(this: T, locales?: unknown, options?: Options): string {
      checkArguments(name, locales, options);
      return format(this);
    },
  });
}

function groupDigits(integer: bigint): string {
  return String(integer).replace(/\B(?=(\d{3})+$)/g, ",");
}

function formatNumber(value: number): string {
  if (Number.isNaN(value)) return "NaN";
  const sign = value < 0 || Object.is(value, -0) ? "-" : "";
  if (!Number.isFinite(value)) return `${sign}∞`;
  // ICU rounds the shortest decimal form half up, where `toFixed` rounds the binary value.
  const [mantissa = "", exponent] = Math.abs(value).toExponential().replace(".", "").split("e");
  const shift = Number(exponent) - mantissa.length + 5;
  const digits = shift >= 0 ? mantissa + "0".repeat(shift) : mantissa.slice(0, shift) || "0";
  const thousandths = (BigInt(digits) + 5n) / 10n;
  const fraction = `.${String(thousandths % 1000n).padStart(3, "0")}`.replace(/\.?0*$/, "");
  return sign + groupDigits(thousandths / 1000n) + fraction;
}

function formatDate(date: Date): string {
  return `${date.getUTCMonth() + 1}/${date.getUTCDate()}/${date.getUTCFullYear()}`;
}

function formatTime(date: Date): string {
  const hours = date.getUTCHours();
  return `${hours % 12 || 12}${date.toISOString().slice(-11, -5)} ${hours < 12 ? "AM" : "PM"}`;
}

function defineDateMethod(name: string, format: (date: Date) => string): void {
  defineMethod(Date.prototype, name, (date: Date) => (Number.isNaN(date.getTime()) ? "Invalid Date" : format(date)));
}

defineMethod(Number.prototype, "toLocaleString", (value: number) => formatNumber(Number(value)));
defineMethod(BigInt.prototype, "toLocaleString", groupDigits);
defineDateMethod("toLocaleString", (date) => `${formatDate(date)}, ${formatTime(date)}`);
defineDateMethod("toLocaleDateString", formatDate);
defineDateMethod("toLocaleTimeString", formatTime);
defineMethod(String.prototype, "toLocaleLowerCase", (text: string) => String(text).toLowerCase());
defineMethod(String.prototype, "toLocaleUpperCase", (text: string) => String(text).toUpperCase());
for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
  defineMethod(prototype, "toLocaleString", (items: unknown[]) =>
    Array.from(items, (item) => item?.toLocaleString() ?? "").join(),
  );
}

/** Compares by letters, then by accents, then by case. Letters outside ASCII sort after it, by code point. */
function compareText(left: string, right: string): number {
  const [leftKey, rightKey] = [createSortKey(left), createSortKey(right)];
  return leftKey < rightKey ? -1 : leftKey > rightKey ? 1 : 0;
}

function createSortKey(text: string): string {
  let [letters, accents, cases] = ["", "", ""];
  for (const character of text.normalize("NFD")) {
    const lowerCase = character.toLowerCase();
    const rank = ASCII_ORDER.indexOf(lowerCase);
    const isAccent = character >= "\u0300" && character <= "\u036f";
    accents += isAccent ? character : "\x01";
    if (isAccent) continue;
    letters += rank < 0 ? lowerCase : String.fromCharCode(rank + 1);
    cases += character === lowerCase ? "\x01" : "\x02";
  }
  return `${letters}\0${accents}\0${cases}`;
}

Object.defineProperty(String.prototype, "localeCompare", {
  value(this: string, other: unknown, locales?: unknown, options?: Options): number {
    if (locales !== undefined || options !== undefined) checkArguments("localeCompare", locales, options);
    return compareText(String(this), String(other));
  },
});
