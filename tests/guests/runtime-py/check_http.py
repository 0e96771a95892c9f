import asyncio
import json
import socket
import ssl
import urllib.error
import urllib.request

import httpx
import httpx2
import requests
import urllib3
from check_files import raises
from warren import HostError, agents, http, models, settings, tools


def get_url(path):
    return settings.get("url") + path


def get_denied_url():
    return settings.get("denied_url")


async def ask_model_api():
    async with httpx.AsyncClient() as client:
        response = await client.post("https://models.invalid/v1/chat/completions", json={"messages": []})
    return response.json()["choices"][0]["message"]["content"]


def check_httpx():
    for library in (httpx, httpx2):
        with library.Client(follow_redirects=True) as client:
            response = client.post(get_url("/redirect?/echo?q=%20é"), json=["é"], headers={"x-sent": "1"})
            assert response.json() == {"method": "POST", "path": "/echo?q=%20%C3%A9", "body": '["é"]', "sent": "1"}
            assert client.put(get_url("/echo"), content=iter([b"a", b"b"])).json()["body"] == "ab"
            assert client.get(get_url("/gzip")).text == "compressed"
            assert dict(client.cookies) == {"first": "1", "second": "2"}
            with client.stream("GET", get_url("/stream")) as response:
                lines = response.iter_lines()
                assert next(lines) == "first"
                client.get(get_url("/release"))
                assert list(lines) == ["second"]
            with raises(library.ReadTimeout):
                client.get(get_url("/hang"), timeout=0.05)
            with raises(library.ReadError):
                client.get(get_url("/truncated"))
            with raises(library.ConnectError, "allow_hosts"):
                client.get(get_url(f"/redirect?{get_denied_url()}"))


async def check_httpx_async():
    for library in (httpx, httpx2):
        async with library.AsyncClient(follow_redirects=True) as client:
            assert (await client.post(get_url("/redirect?/echo"), content="é")).json()["body"] == "é"
            async with client.stream("GET", get_url("/stream")) as response:
                lines = response.aiter_lines()
                assert await anext(lines) == "first"
                await client.get(get_url("/release"))
                assert [line async for line in lines] == ["second"]
            with raises(library.ReadTimeout):
                await client.get(get_url("/hang"), timeout=0.05)
            with raises(library.ConnectError, "allow_hosts"):
                await client.get(get_denied_url())


def check_requests():
    with requests.Session() as session:
        assert session.post(get_url("/redirect?/echo"), json=[1]).json()["body"] == "[1]"
        assert session.put(get_url("/echo"), data=iter([b"a0\r\n\r\n", b"b"])).json()["body"] == "a0\r\n\r\nb"
        assert "content" in session.post(get_url("/echo"), files={"file": b"content" * 100_000}).json()["body"]
        assert session.get(get_url("/gzip")).text == "compressed"
        assert dict(session.cookies) == {"first": "1", "second": "2"}
        assert session.head(get_url("/absent")).status_code == 404
        lines = session.get(get_url("/stream"), stream=True).iter_lines()
        assert next(lines) == b"first"
        session.get(get_url("/release"))
        assert list(lines) == [b"second"]
        with raises(requests.ReadTimeout):
            session.get(get_url("/hang"), timeout=0.05)
        with raises(requests.RequestException):
            session.get(get_url("/truncated"))
        for url in (get_url(f"/redirect?{get_denied_url()}"), get_denied_url().replace("http:", "https:")):
            with raises(requests.ConnectionError, "allow_hosts"):
                session.get(url)


def check_urllib():
    assert urllib3.request("POST", get_url("/redirect?/echo"), body="text").json()["body"] == "text"
    assert json.load(urllib.request.urlopen(get_url("/redirect?/echo")))["method"] == "GET"
    assert json.load(urllib.request.urlopen(get_url("/echo"), b"text"))["body"] == "text"
    with raises(urllib.error.HTTPError, "404"):
        urllib.request.urlopen(get_url("/absent"))
    with raises(TimeoutError):
        urllib.request.urlopen(get_url("/hang"), timeout=0.05)
    with raises(urllib.error.URLError, "https://127.0.0.1"):
        urllib.request.urlopen(get_denied_url().replace("http:", "https:"))


async def check_asyncio_streams():
    authority = get_url("").removeprefix("http://")
    reader, writer = await asyncio.open_connection(*authority.split(":"))
    writer.write(f"GET /echo HTTP/1.1\r\nHost: {authority}\r\n\r\n".encode())
    assert b'"path": "/echo"' in await reader.read()


def check_unsupported_options():
    url = get_url("/echo")
    secure_url = url.replace("http:", "https:")
    context = ssl.create_default_context()
    context.load_cert_chain("agent.py")
    cases = [
        ("client certificate", lambda: requests.get(secure_url, cert="agent.py")),
        ("client certificate", lambda: httpx.get(secure_url, verify=context)),
        ("client certificate", lambda: urllib.request.urlopen(secure_url, context=context)),
        ("certificate authority", lambda: requests.get(secure_url, verify="agent.py")),
        ("verification", lambda: requests.get(secure_url, verify=False)),
        ("verification", lambda: httpx2.get(secure_url, verify=False)),
        ("proxy", lambda: requests.get(url, proxies={"http": url})),
        ("proxy", lambda: httpx.get(url, proxy=url)),
        ("Host header", lambda: requests.get(url, headers={"Host": "other"})),
        ("websocket", lambda: httpx.get(url, headers={"Upgrade": "websocket"})),
    ]
    for text, send_request in cases:
        with raises(NotImplementedError, text):
            send_request()
    with raises(PermissionError, "no raw sockets"), socket.create_connection(("127.0.0.1", 1)) as connection:
        connection.sendall(b"*1\r\n$4\r\nPING\r\n")


def wait_at_barrier():
    return http.get(get_url("/barrier")).text


async def check_calls_overlap():
    """The server answers none of these until all four have arrived."""

    async def call_model():
        return "".join([text async for text in await models.chat_async("question")])

    async def call_tool():
        return (await tools.call_async("barrier", "wait", {"url": get_url("/barrier")})).text

    async def call_agent():
        return (await agents.send("peer", "wait_at_barrier").wait_async()).text

    async def call_http():
        return (await (await http.request_async("GET", get_url("/barrier"))).read_async()).decode()

    assert await asyncio.gather(call_model(), call_tool(), call_agent(), call_http()) == ["passed"] * 4
    async with httpx.AsyncClient(timeout=60) as client:
        responses = await asyncio.gather(*(client.get(get_url("/barrier")) for _ in range(4)))
    assert [response.text for response in responses] == ["passed"] * 4


async def check_fan_out_is_queued():
    async with httpx.AsyncClient(timeout=60) as client:
        responses = await asyncio.gather(*(client.get(get_url(f"/echo?{index}")) for index in range(300)))
    assert [response.json()["path"] for response in responses] == [f"/echo?{index}" for index in range(300)]


async def check_cancellation_frees_requests():
    for _ in range(80):
        with raises(TimeoutError):
            await asyncio.wait_for(http.request_async("GET", get_url("/hang")), 0.002)
    with raises(HostError, "requests open"):
        unread = []
        while True:
            unread.append(await http.request_async("GET", get_url("/echo")))
