from warren import Agent, Message, Task

agent = Agent("AGENT_NAME", "Reverses text")


@agent.skill("reverse-text", examples=["Reverse this sentence"])
def reverse(task: Task, message: Message) -> None:
    """Reverses the characters of a text."""
    task.working()
    text = message.text[::-1]
    task.artifact(text)
