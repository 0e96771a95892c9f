/** Merges the specialists' answers. Their prices are in euros. */

import type { Trip } from "./request.ts";

/** A specialist that is missing or failed has no entry. */
export interface Answers {
  flights?: { flight: string; departs: string; euros: number };
  hotels?: { hotel: string; checkOut: string; euros: number };
  currency?: { currency: string; perEuro: number };
  guide?: { sights: string[] };
}

export function buildItinerary({ city, date, nights }: Required<Trip>, answers: Answers) {
  const { flights, hotels, guide } = answers;
  const { currency, perEuro } = answers.currency ?? { currency: "EUR", perEuro: 1 };
  const convertPrice = (euros: number) => Math.round(euros * perEuro);
  const formatPrice = (euros: number) => `${convertPrice(euros)} ${currency}`;
  const euros = flights && hotels ? flights.euros + hotels.euros : undefined;
  const formatLine = (label: string, text: string | undefined) => `- **${label}:** ${text ?? "not available"}`;
  const markdown = [
    `# ${nights} ${nights === 1 ? "night" : "nights"} in ${city} from ${date}`,
    "",
    formatLine("Flight", flights && `${flights.flight}, leaving at ${flights.departs}, ${formatPrice(flights.euros)}`),
    formatLine("Hotel", hotels && `${hotels.hotel}, until ${hotels.checkOut}, ${formatPrice(hotels.euros)}`),
    formatLine("See", guide?.sights.join("; ")),
    formatLine("Total", euros === undefined ? undefined : formatPrice(euros)),
    "",
    "_Sample data: the flights, hotels, prices and rates are made up._",
  ].join("\n");
  const total = euros === undefined ? null : { amount: convertPrice(euros), currency };
  return { markdown, data: { sample: true, city, date, nights, ...answers, total } };
}
