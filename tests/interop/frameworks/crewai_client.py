"""The function through which a CrewAI agent delegates to an `A2AClientConfig` endpoint. It streams by default."""

from crewai.a2a.updates import PollingConfig, UpdateConfig
from crewai.a2a.utils.delegation import aexecute_a2a_delegation


async def delegate_task(card_url: str, prompt: str, updates: UpdateConfig | None) -> str:
    result = await aexecute_a2a_delegation(card_url, auth=None, timeout=120, task_description=prompt, updates=updates)
    if "result" not in result:
        raise RuntimeError(f"the task ended as {result['status']}: {result.get('error')}")
    return result["result"]


async def collect_texts(url: str, prompt: str) -> dict[str, str]:
    card_url = f"{url}/.well-known/agent-card.json"
    return {
        "streamed": await delegate_task(card_url, prompt, None),
        "polled": await delegate_task(card_url, prompt, PollingConfig(interval=0.05)),
    }
