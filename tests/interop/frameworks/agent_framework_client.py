"""Microsoft Agent Framework's `A2AAgent`."""

import httpx
from a2a.client import A2ACardResolver
from agent_framework.a2a import A2AAgent


async def collect_texts(url: str, prompt: str) -> dict[str, str]:
    async with httpx.AsyncClient() as http_client:
        card = await A2ACardResolver(http_client, url).get_agent_card()
        # The application's own HTTP client lacks the framework's User-Agent, so it receives draft chunks.
        stream_with_drafts = A2AAgent(agent_card=card, http_client=http_client).run(prompt, stream=True)
        response_with_drafts = await stream_with_drafts.get_final_response()
    async with A2AAgent(agent_card=card) as agent:
        stream = agent.run(prompt, stream=True)
        return {
            "streamed updates": "".join([update.text async for update in stream]),
            "streamed": (await stream.get_final_response()).text,
            "streamed with drafts": response_with_drafts.text,
            "blocking": (await agent.run(prompt)).text,
        }
