"""Pages that watch a console, without a browser's cost to these same cores."""

import asyncio
import multiprocessing
import os
from contextlib import contextmanager

import aiohttp


async def _watch(port):
    async with aiohttp.ClientSession() as client, client.ws_connect(f"http://127.0.0.1:{port}/live") as live:
        await live.send_json({})
        while True:
            await live.send_json({"do": "next"})
            await live.receive_bytes()


async def _watch_all(port, count):
    await asyncio.gather(*(_watch(port) for _ in range(count)))


def _main(port, count):
    os.nice(19)  # Real viewers are on other machines.
    asyncio.run(_watch_all(port, count))


@contextmanager
def viewers(port, count):
    (child := multiprocessing.get_context("spawn").Process(target=_main, args=(port, count))).start()
    try:
        yield
        assert child.is_alive() or not count, "the viewers lost the console"
    finally:
        child.kill()
