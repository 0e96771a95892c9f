"""Fetches every URL of the message at once."""

import asyncio

import httpx
from warren import Agent

agent = Agent("Timing")


@agent.skill("fetch")
async def fetch_urls(task, message):
    async with httpx.AsyncClient() as client:
        responses = await asyncio.gather(*map(client.get, message.text.split()))
    return " ".join(response.raise_for_status().text for response in responses)
