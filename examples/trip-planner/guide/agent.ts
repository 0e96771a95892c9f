import { Agent, rejected } from "warren";

// Sample data.
const SIGHTS = new Map([
  ["Lisbon", ["Alfama", "Belém Tower", "the Oceanarium", "Sintra"]],
  ["Tokyo", ["Sensō-ji", "Meiji Shrine", "Ueno Park", "Shibuya"]],
  ["Toronto", ["the CN Tower", "St. Lawrence Market", "the Toronto Islands"]],
]);
const CITIES = [...SIGHTS.keys()];

const agent = new Agent({
  name: "Local guide",
  description: "Suggests sights from sample data",
  inputModes: ["application/json"],
  outputModes: ["application/json"],
});

agent.skill(
  { id: "suggest-sights", description: "Suggests a sight a day, given {city, nights}", tags: ["guide", ...CITIES] },
  (task, message) => {
    const sights = SIGHTS.get(message.data?.city);
    if (!sights) return rejected(`Send data with one of these cities: ${CITIES.join(", ")}`);
    task.artifact({ data: { sights: sights.slice(0, message.data.nights) } });
    return;
  },
);

export default agent;
