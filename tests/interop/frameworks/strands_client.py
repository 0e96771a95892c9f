"""Strands' `A2AAgent`, which streams on the wire unless it is given a client factory."""

import httpx
from a2a.client import ClientConfig, ClientFactory
from strands.agent.a2a_agent import A2AAgent


async def collect_texts(url: str, prompt: str) -> dict[str, str]:
    events = [event async for event in A2AAgent(url).stream_async(prompt)]
    async with httpx.AsyncClient(timeout=120) as http_client:
        factory = ClientFactory(ClientConfig(httpx_client=http_client, streaming=False))
        result = await A2AAgent(url, a2a_client_factory=factory).invoke_async(prompt)
    return {"streamed": str(events[-1]["result"]), "blocking": str(result)}
