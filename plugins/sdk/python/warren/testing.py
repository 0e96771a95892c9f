"""An in-memory host, for testing handlers without building them.

Under `warren test`, each turn runs in the built plugin, in the real sandbox, and the mocks here answer its calls.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from . import _host
from ._content import Content, Message, to_message
from ._host import HostError
from ._outcome import Outcome, failed
from ._test_imports import INTERRUPTED_STATES, MockImports
from ._test_state import BUILT_PLUGIN, HostState, SandboxError
from ._test_validation import normalize_container

__all__ = ["BUILT_PLUGIN", "SandboxError", "TestHost"]

_T = TypeVar("_T")


@dataclass
class TestHost(HostState):
    """One task. Set the handler's inputs, `send` each turn's message, and assert on its output.

    A service with no mock is denied, as on a real host. An exception in the handler reaches the test.
    `HostState` declares the fields.
    """

    __test__ = False

    def send(self, content: Content | Message) -> Outcome:
        """Runs one turn."""
        message = to_message(content)
        self._record_message(message)
        outcome = self._run_turn(message, lambda: self.agent._execute(message))
        try:
            outcome = Outcome(outcome.state, outcome.message and normalize_container(outcome.message))
        except HostError as error:
            outcome = failed(f"the agent's output is not valid: {error.message}")
        self._replace_progress()
        if outcome.message and outcome.state in INTERRUPTED_STATES:
            self.history.append(replace(outcome.message, role="agent"))
        return outcome

    def cancel(self) -> None:
        """Runs the agent's cancel handler."""
        self._run_turn(None, self.agent._cancel)

    def _run_turn(self, message: Message | None, run_natively: Callable[[], _T]) -> _T:
        if socket_path := os.environ.get("WARREN_TEST_SOCKET"):
            from ._test_client import run_turn

            return cast(_T, run_turn(socket_path, self, message))
        if self.agent is BUILT_PLUGIN:
            raise RuntimeError("BUILT_PLUGIN cannot run natively: run this test with `warren test`")
        previous_host = _host.current
        _host.current = cast(Any, MockImports(self, is_canceling=message is None))
        try:
            return run_natively()
        finally:
            _host.current = previous_host
