import { Agent } from "warren";

const agent = new Agent({ name: "AGENT_NAME", description: "Reverses text" });

agent.skill({ id: "reverse-text", description: "Reverses the characters of a text" }, (task, message) => {
  task.working();
  const text = [...message.text].reverse().join("");
  task.artifact(text);
});

export default agent;
