"""An agent with one skill that works everywhere, and one that works only natively."""

import json
import os
import subprocess
import urllib.request

from warren import Agent, Message, Task

agent = Agent("Weather")


@agent.skill("ask-model")
def ask_model(task: Task, message: Message) -> str:
    body = json.dumps({"messages": [{"role": "user", "content": message.text}]}).encode()
    with urllib.request.urlopen(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body) as response:
        return str(json.load(response)["choices"][0]["message"]["content"])


@agent.skill("run-process")
def run_process(task: Task, message: Message) -> None:
    task.artifact("started")
    subprocess.run(["true"], check=True)
