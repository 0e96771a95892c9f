import { Agent, agents, failed, inputRequired, type Task } from "warren";
import { type Answers, buildItinerary } from "./itinerary.ts";
import { parseTrip, type Trip } from "./request.ts";

type Role = keyof Answers;
const ROLES: Role[] = ["flights", "hotels", "currency", "guide"];

interface Specialist {
  role: Role;
  address: string;
  skill: string;
  /** Its other tags: the guide's cities, or the currencies that it converts to. */
  options: string[];
}

/** For each role, the first granted skill that has it as a tag. */
function discoverSpecialists(): Specialist[] {
  const skills = agents.granted().flatMap(({ address, skills }) => skills.map((skill) => ({ address, ...skill })));
  return ROLES.flatMap((role) => {
    const match = skills.find(({ tags }) => tags.includes(role));
    if (!match) return [];
    return { role, address: match.address, skill: match.id, options: match.tags.filter((tag) => tag !== role) };
  });
}

function querySpecialists(task: Task, specialists: Specialist[], trip: Trip): Answers {
  // A call starts when it is sent, so all run concurrently before the first `wait`.
  const calls = specialists.map(({ role, address, skill }) => ({
    role,
    call: agents.send(address, { data: trip }, { skill }),
  }));
  task.working(`Asking ${specialists.map(({ address }) => address).join(", ")}`);
  const answers: Answers = {};
  for (const { role, call } of calls) {
    try {
      const report = call.wait();
      if (report.state !== "completed") throw new Error(report.text || report.state);
      answers[role] = report.artifacts[0]?.data;
    } catch (error) {
      task.working(`Going on without ${role}: ${error instanceof Error ? error.message : error}`);
    }
  }
  return answers;
}

const agent = new Agent({
  name: "Trip planner",
  description: "Plans a trip with the help of other agents",
  outputModes: ["text/markdown", "application/json"],
});

agent.skill(
  {
    id: "plan-trip",
    description: "Puts a flight, a hotel and sights into one itinerary",
    tags: ["trip", "travel", "holiday", "itinerary"],
    examples: ["Plan a trip to Lisbon for 3 nights, with prices in USD"],
  },
  (task, message) => {
    const specialists = discoverSpecialists();
    const getOptions = (targetRole: Role) => specialists.find(({ role }) => role === targetRole)?.options ?? [];
    const cities = getOptions("guide");
    if (cities.length === 0) return failed("No granted agent has a skill tagged `guide`, so I know no cities.");

    const request = { ...task.load<Trip>(), ...parseTrip(message.text, cities, getOptions("currency")) };
    task.save(request);
    const { city, date, nights = 3, currency = "EUR" } = request;
    if (!city) return inputRequired(`Where to? I know ${cities.join(", ")}.`);
    if (!date) return inputRequired(`On which date do you leave for ${city}? Write it as YYYY-MM-DD.`);

    const trip = { city, date, nights, currency };
    const { markdown, data } = buildItinerary(trip, querySpecialists(task, specialists, trip));
    task.artifact([{ text: markdown, mediaType: "text/markdown" }, { data }], { name: "itinerary" });
    return;
  },
);

export default agent;
