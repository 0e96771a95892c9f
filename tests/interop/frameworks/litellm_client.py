"""LiteLLM's `a2a/` provider, which posts to the endpoint without reading its card."""

import litellm


async def collect_texts(url: str, prompt: str) -> dict[str, str]:
    messages = [{"role": "user", "content": prompt}]
    response = await litellm.acompletion("a2a/warren", messages, api_base=url)
    chunks = await litellm.acompletion("a2a/warren", messages, api_base=url, stream=True)
    return {
        "streamed": "".join([chunk.choices[0].delta.content or "" async for chunk in chunks]),
        "blocking": response.choices[0].message.content,
    }
