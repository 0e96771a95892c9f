"""The component's entry point: it exports the `Agent` that the project's `agent.py` makes."""

from collections.abc import Callable

from warren import Agent as ProjectAgent
from warren import _host, _wasm
from warren._agent import report_exception
from warren._sandbox import scheduler, snapshot
from warren._sandbox.project import Project, capture_build_output
from wit_world.exports.warren import agent_v1 as exports
from wit_world.exports.warren.agent_v1.agent import Outcome, guest
from wit_world.imports.warren.agent_v1 import types


def _execute(load_agent: Callable[[], ProjectAgent], message: types.Message) -> Outcome:
    try:
        outcome = load_agent()._execute(_wasm.lift_message(message))
        if scheduler.pending_jobs:
            scheduler.finish_foreground_jobs()
        return _wasm.lower_outcome(outcome)
    except BaseException as error:
        return _wasm.lower_outcome(report_exception(error))


with capture_build_output():
    _PROJECT = Project()
    _PROJECT.prepare_snapshot()
_host.current = _wasm.WasmHost()


@guest
class Agent(exports.Agent):
    def describe(self) -> str:
        return _PROJECT.manifest

    def execute(self, message: types.Message) -> Outcome:
        return _execute(_PROJECT.load_agent, message)

    def cancel(self) -> None:
        try:
            _PROJECT.load_agent()._cancel()
            scheduler.finish_foreground_jobs()
        except BaseException as error:
            report_exception(error)


snapshot.specialize_turn(_execute)
snapshot.freeze_heap()
