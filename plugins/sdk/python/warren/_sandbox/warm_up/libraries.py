"""A short tool loop on each common model library, with objects of its own. These affect speed alone."""

import asyncio
import contextlib
import logging
import sys
import warnings
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any

from ..preload import list_project_modules

#: The interpreter specializes an instruction on its second execution.
_RUN_COUNT = 2
_CLIENT_OPTIONS: dict[str, Any] = {"api_key": "warm-up", "base_url": "https://warm-up.invalid", "max_retries": 0}
_PROMPT = "Warm up"
_MESSAGES = [{"role": "system", "content": _PROMPT}, {"role": "user", "content": _PROMPT}]
_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


def echo_text(text: str) -> str:
    """Returns the text."""
    return text


async def _read_result(result: Any) -> list[Any]:
    """The items of a stream, or else the result itself, from a synchronous or an asynchronous client."""
    result = await result if isinstance(result, Awaitable) else result
    if hasattr(result, "__aiter__"):
        return [item async for item in result]
    return list(result) if hasattr(result, "__next__") else [result]


async def _warm_openai(openai: Any) -> None:
    function: dict[str, Any] = {"name": "echo_text", "description": _PROMPT, "parameters": _SCHEMA, "strict": True}
    for client in (openai.OpenAI(**_CLIENT_OPTIONS), openai.AsyncOpenAI(**_CLIENT_OPTIONS)):
        for stream in (False, True):
            options = {"model": "warm-up", "stream": stream, "tools": [{"type": "function", "function": function}]}
            for history in ([], [{"role": "tool", "tool_call_id": "call", "content": _PROMPT}]):
                await _read_result(client.chat.completions.create(messages=_MESSAGES + history, **options))
            options["tools"] = [{"type": "function", **function}]
            *_, last = await _read_result(client.responses.create(input=_MESSAGES, **options))
            history = getattr(last, "response", last).output
            history.append({"type": "function_call_output", "call_id": "call", "output": _PROMPT})
            await _read_result(client.responses.create(input=_MESSAGES + history, **options))


async def _warm_anthropic(anthropic: Any) -> None:
    options = {"model": "warm-up", "max_tokens": 16, "messages": _MESSAGES[1:]}
    for client in (anthropic.Anthropic(**_CLIENT_OPTIONS), anthropic.AsyncAnthropic(**_CLIENT_OPTIONS)):
        for stream in (False, True):
            for tools in ([], [{"name": "echo_text", "input_schema": _SCHEMA}]):
                await _read_result(client.messages.create(stream=stream, tools=tools, **options))


async def _warm_genai(genai: Any) -> None:
    client = genai.Client(api_key="warm-up", vertexai=False)
    for models in (client.models, client.aio.models):
        for generate in (models.generate_content, models.generate_content_stream):
            await _read_result(generate(model="warm-up", contents=_PROMPT, config={"tools": [echo_text]}))


async def _warm_pydantic_ai(pydantic_ai: Any) -> None:
    # Its profiles and prices depend on the model's name.
    values = [value for name in list_project_modules() for value in vars(sys.modules[name]).values()]
    models = [value.model for value in values if issubclass(type(value), pydantic_ai.Agent)]
    names = {getattr(model, "system", None): getattr(model, "model_name", None) for model in models}
    providers = {"openai": ("openai", "openai-chat"), "anthropic": ("anthropic",), "google": ("google",)}
    for provider, prefixes in providers.items():
        for prefix in prefixes if f"pydantic_ai.models.{provider}" in sys.modules else ():
            model = f"{prefix}:{names.get(provider, 'warm-up')}"
            agent = pydantic_ai.Agent(model, instructions=_PROMPT, tools=[echo_text])
            agent.instrument = False
            await agent.run(_PROMPT)
            async with agent.run_stream(_PROMPT) as result:
                await _read_result(result.stream_text(delta=True))


async def _warm_langchain(agents: Any) -> None:
    models = []
    if openai := sys.modules.get("langchain_openai"):
        models += [
            openai.ChatOpenAI(model="warm-up", use_responses_api=use, cache=False, **_CLIENT_OPTIONS)
            for use in (False, True)
        ]
    if anthropic := sys.modules.get("langchain_anthropic"):
        models.append(anthropic.ChatAnthropic(model="warm-up", cache=False, **_CLIENT_OPTIONS))
    saver = import_module("langgraph.checkpoint.memory").InMemorySaver
    with import_module("langsmith").tracing_context(enabled=False):
        for model in models:
            graph = agents.create_agent(model=model, tools=[echo_text], checkpointer=saver())
            config = {"configurable": {"thread_id": "warm-up"}}
            await _read_result(graph.astream({"messages": _PROMPT}, config, stream_mode=["messages", "updates"]))


async def _warm_adk(adk: Any) -> None:
    types = import_module("google.genai.types")
    run_config = import_module("google.adk.agents.run_config")
    agent = adk.Agent(name="warm_up", model="gemini-warm-up", instruction=_PROMPT, tools=[echo_text])
    runner = import_module("google.adk.runners").InMemoryRunner(agent)
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="warm-up")
    message = types.Content(role="user", parts=[types.Part(text=_PROMPT)])
    config = run_config.RunConfig(streaming_mode=run_config.StreamingMode.SSE)
    await _read_result(
        runner.run_async(user_id="warm-up", session_id=session.id, new_message=message, run_config=config)
    )


#: Frameworks come first, since they import the clients on first use.
_WARM_UPS: dict[str, Callable[[Any], Awaitable[None]]] = {
    "pydantic_ai": _warm_pydantic_ai,
    "langchain.agents": _warm_langchain,
    "google.adk": _warm_adk,
    "openai": _warm_openai,
    "anthropic": _warm_anthropic,
    "google.genai": _warm_genai,
}


async def _run_warm_ups() -> None:
    for name, warm in _WARM_UPS.items():
        # Another release may have another API. Its turns then do the same work lazily.
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            for _ in range(_RUN_COUNT if name in sys.modules else 0):
                await warm(sys.modules[name])


def warm_libraries() -> None:
    # Their notices would describe this code, not the project's.
    disabled_level = logging.root.manager.disable
    logging.disable()
    try:
        asyncio.run(_run_warm_ups())
    finally:
        logging.disable(disabled_level)
