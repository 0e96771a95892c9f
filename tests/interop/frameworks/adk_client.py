"""Google ADK's `RemoteA2aAgent`, which streams by default."""

from a2a.client import ClientConfig, ClientFactory
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.runners import InMemoryRunner
from google.genai import types


async def get_final_text(card_url: str, prompt: str, factory: ClientFactory | None) -> str:
    """Returns the text of the events that the session stores, which excludes partial ones."""
    runner = InMemoryRunner(RemoteA2aAgent("remote", card_url, a2a_client_factory=factory))
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="user")
    message = types.Content(role="user", parts=[types.Part(text=prompt)])
    text = ""
    async for event in runner.run_async(user_id="user", session_id=session.id, new_message=message):
        if event.error_message:
            raise RuntimeError(event.error_message)
        if event.is_final_response() and event.content:
            text += "".join(part.text or "" for part in event.content.parts or [] if not part.thought)
    return text


async def collect_texts(url: str, prompt: str) -> dict[str, str]:
    card_url = f"{url}/.well-known/agent-card.json"
    return {
        "streamed": await get_final_text(card_url, prompt, None),
        "blocking": await get_final_text(card_url, prompt, ClientFactory(ClientConfig(streaming=False))),
    }
