"""Runs the check that a message names. The checks assert, so a failure fails the task with its traceback in the log."""

import inspect
import os

import check_files
import check_http
import check_state
import check_threads
from warren import Agent

agent = Agent("Runtime")
CHECKS = {
    name: function
    for module in (check_files, check_http, check_state, check_threads)
    for name, function in vars(module).items()
    if inspect.isfunction(function)
}
REGION = os.environ.get("REGION", "unset")


@agent.warm_up
async def record_warm_up():
    check_state.warm_up_answers.append(await check_http.ask_model_api())


@agent.skill("check")
def run_check(task, message):
    if message.text == "list":
        return {"names": [name for name in CHECKS if name.startswith("check_")]}
    return REGION if message.text == "get_region" else CHECKS[message.text]()
