// An agent with one skill that works everywhere, and one that works only natively.

import { Agent } from "warren";

const agent = new Agent({ name: "Weather" });
let turnCount = 0;

agent.skill({ id: "fetch-all" }, async (_task, message) => {
  const fetchText = async (path) =>
    (await fetch(`${process.env.SERVICE_URL}/${path}`, { method: "POST", body: path })).text();
  return (await Promise.all(message.text.split(" ").map(fetchText))).join(" ");
});

agent.skill({ id: "count-turns" }, () => `turn ${++turnCount}`);

export default agent;
