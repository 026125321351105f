# An aiohttp server on the listening socket that it inherits. `fetch_price` is the slow await.
import asyncio
import socket
import sys

from aiohttp import web


async def fetch_stock():
    await asyncio.sleep(0.001)


async def fetch_price():
    await asyncio.sleep(0.05)


async def product(request):
    await fetch_stock()
    await fetch_price()
    return web.Response(text="product")


async def health(request):
    return web.Response(text="well")


application = web.Application()
application.add_routes([web.get("/slow", product), web.get("/quick", health)])
web.run_app(application, sock=socket.socket(fileno=int(sys.argv[1])), print=None)
