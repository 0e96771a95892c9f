import { Agent, rejected } from "warren";

// Sample data: these hotels are made up.
const HOTELS = [
  { city: "Lisbon", name: "Casa Exemplo", nightlyRate: 90, minNights: 1 },
  { city: "Lisbon", name: "Sample Street Apartments", nightlyRate: 70, minNights: 5 },
  { city: "Tokyo", name: "Mihon Inn", nightlyRate: 110, minNights: 1 },
  { city: "Toronto", name: "The Placeholder", nightlyRate: 130, minNights: 2 },
];

const agent = new Agent({
  name: "Hotels",
  description: "Finds hotels in sample data",
  inputModes: ["application/json"],
  outputModes: ["application/json"],
});

agent.skill(
  { id: "find-hotel", description: "Finds the cheapest hotel, given {city, date, nights}", tags: ["hotels"] },
  (task, message) => {
    const { city, date, nights } = message.data ?? {};
    const checkOut = new Date(Date.parse(date) + nights * 86_400_000).toJSON()?.slice(0, 10);
    if (!checkOut) return rejected("Send data with a city, a date and a number of nights");
    const availableHotels = HOTELS.filter((hotel) => hotel.city === city && hotel.minNights <= nights);
    const [cheapest] = availableHotels.sort((a, b) => a.nightlyRate - b.nightlyRate);
    if (!cheapest) return rejected(`No hotel in ${city} takes a stay of that length`);
    task.artifact({ data: { hotel: cheapest.name, checkOut, euros: cheapest.nightlyRate * nights } });
    return;
  },
);

export default agent;
