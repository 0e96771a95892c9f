from datetime import date
from typing import NamedTuple

from warren import Agent, Message, Outcome, Task, completed, rejected


class Flight(NamedTuple):
    euros: int
    number: str
    departs: str
    weekdays_only: bool = False


# Sample data: these flights are made up.
FLIGHTS = {
    "Lisbon": [Flight(140, "XX101", "07:15", weekdays_only=True), Flight(185, "XX103", "13:40")],
    "Tokyo": [Flight(780, "XX201", "11:05", weekdays_only=True), Flight(910, "XX203", "21:30")],
    "Toronto": [Flight(520, "XX301", "09:50")],
}

agent = Agent("Flights", "Finds flights in sample data", input_modes=["application/json"])


@agent.skill("find-flight", tags=["flights"], output_modes=["application/json"])
def find_flight(task: Task, message: Message) -> Outcome:
    """Finds the cheapest flight, given {city, date}."""
    try:
        flights = FLIGHTS[message.data["city"]]
        is_weekday = date.fromisoformat(message.data["date"]).isoweekday() <= 5
    except (KeyError, TypeError, ValueError):
        return rejected(f"Send data with a date and one of these cities: {', '.join(FLIGHTS)}")
    cheapest = min(flight for flight in flights if is_weekday or not flight.weekdays_only)
    task.artifact({"flight": cheapest.number, "departs": cheapest.departs, "euros": cheapest.euros})
    return completed()
