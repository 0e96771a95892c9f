/** Parses a trip from the user's text. */

export interface Trip {
  city?: string;
  /** YYYY-MM-DD. */
  date?: string;
  nights?: number;
  currency?: string;
}

/** Omits the fields that `text` does not state, so that the results of several turns can be merged. */
export function parseTrip(text: string, cities: string[], currencies: string[]): Trip {
  const lowerCaseText = text.toLowerCase();
  const words = lowerCaseText.split(/[^a-z\d]+/);
  // The word after "from" is the origin. Of the other matches the last wins, as in "Toronto to Lisbon".
  const candidateWords = words.filter((_, index) => words[index - 1] !== "from");
  const findLastMention = (names: string[]) =>
    candidateWords.map((word) => names.find((name) => name.toLowerCase() === word)).findLast(Boolean);
  const fields: Trip = {
    city: findLastMention(cities),
    date: lowerCaseText.match(/\b\d{4}-\d\d-\d\d\b/g)?.find(isDate),
    nights: Number(lowerCaseText.match(/\b(\d{1,3})[ -]*nights?\b/)?.[1]) || undefined,
    currency: findLastMention(currencies),
  };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

function isDate(text: string): boolean {
  const date = new Date(text);
  return !Number.isNaN(date.getTime()) && date.toISOString().startsWith(text);
}
