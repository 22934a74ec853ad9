"""Saved pages a second, eight at a time, beside Crawl4AI and Playwright."""

import asyncio
import shutil
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest.mock import patch

from rig import Caller, Rig, Rows, megabytes

AT_ONCE = 8
SAMPLE = 100


def ours(rig: Rig, count: int, operation: str, **options: Any) -> tuple[float, float]:
    """Pages a second, and the share that went to the browser."""
    urls, local = rig.publish(count), threading.local()
    with rig.server() as server, ThreadPoolExecutor(AT_ONCE) as pool:

        def convert(url: str) -> tuple[bool, bool]:
            local.caller = getattr(local, "caller", None) or Caller(server)
            response, _ = local.caller.call(f"/{operation}", url=url, sync=True, max_age=0, **options)
            return response.status == 200, response.headers["x-rendered"] == "true"

        convert(urls[0])
        began = time.perf_counter()
        done, rendered = map(sum, zip(*pool.map(convert, urls), strict=True))
        return done / (time.perf_counter() - began), rendered / len(urls)


async def rate(urls: list[str], convert: Callable[[str], Awaitable[object]]) -> float:
    turns = asyncio.Semaphore(AT_ONCE)

    async def one(url: str) -> bool:
        async with turns:
            return bool(await asyncio.wait_for(convert(url), 60))

    await one(urls[0])
    began = time.perf_counter()
    results = await asyncio.gather(*map(one, urls), return_exceptions=True)
    return results.count(True) / (time.perf_counter() - began)


async def crawl4ai(urls: list[str], with_browser: bool) -> float:
    """With its pruning filter, which is how it gives main content."""
    import crawl4ai as peer
    from crawl4ai.async_crawler_strategy import AsyncHTTPCrawlerStrategy
    from playwright.async_api import BrowserType

    def launch(self: Any, original: Any = BrowserType.launch, **options: Any) -> Any:
        return original(self, **options | {"channel": None, "executable_path": shutil.which("chromium")})

    generator = peer.DefaultMarkdownGenerator(content_filter=peer.PruningContentFilterLXML())
    run = peer.CrawlerRunConfig(cache_mode=peer.CacheMode.BYPASS, markdown_generator=generator, verbose=False)
    strategy = None if with_browser else AsyncHTTPCrawlerStrategy()
    with patch.object(BrowserType, "launch", launch):
        async with peer.AsyncWebCrawler(crawler_strategy=strategy, config=peer.BrowserConfig(verbose=False)) as crawler:

            async def convert(url: str) -> object:
                result = await crawler.arun(url, config=run)
                return result.success and result.markdown.fit_markdown

            return await rate(urls, convert)


async def playwright(urls: list[str], operation: str) -> float:
    """On the same browser as ours, with our defaults."""
    from playwright.async_api import async_playwright

    async with async_playwright() as driver:
        browser = await driver.chromium.launch(executable_path=shutil.which("chromium-headless-shell"))

        async def capture(url: str) -> object:
            async with await browser.new_context(viewport={"width": 1350, "height": 797}) as context:
                page = await context.new_page()
                await page.goto(url)
                return await (
                    page.pdf(format="A4", print_background=True)
                    if operation == "pdf"
                    else page.screenshot(full_page=True)
                )

        return await rate(urls, capture)


def row(what: str, own: float, peer: str, theirs: float, target: str) -> tuple[str, str, str, str, str]:
    return f"{what}, pages a second", f"{own:.1f}", f"{peer} {theirs:.1f}", f"{own / theirs:.1f}", target


def markdown(rig: Rig) -> Rows:
    everything = len(rig.pages)
    plain = asyncio.run(crawl4ai(rig.publish(everything, by_name=False), with_browser=False))
    yield row("Markdown, `never`", ours(rig, everything, "markdown", render="never")[0], "crawl4ai-http", plain, "15")
    browser = asyncio.run(crawl4ai(rig.publish(SAMPLE, by_name=False), with_browser=True))
    auto, share = ours(rig, everything, "markdown")
    yield row(f"Markdown, `auto` ({share:.1%} rendered)", auto, "crawl4ai-browser", browser, "10")
    yield row("The same", auto, "crawl4ai-http", plain, "")
    yield row("Markdown, `always`", ours(rig, SAMPLE, "markdown", render="always")[0], "crawl4ai-browser", browser, "2")


def pictures(rig: Rig) -> Rows:
    for operation in ("screenshot", "pdf"):
        theirs = asyncio.run(playwright(rig.publish(SAMPLE // 2, by_name=False), operation))
        yield row(f"`{operation}`", ours(rig, SAMPLE // 2, operation)[0], "Playwright", theirs, "1; aim for 2")


def renders(rig: Rig) -> Rows:
    url, memory = rig.web.page().url, list[float]()
    with rig.server() as server, ThreadPoolExecutor(4) as pool:

        def render(n: int) -> None:
            Caller(server).ok("/html", url=f"{url}?{n}", sync=True, max_age=0, render="always")

        for _ in range(5):
            list(pool.map(render, range(200)))
            # Closed tabs take a moment to end.
            time.sleep(1)
            memory.append(megabytes(server.process.pid))
    sizes = ", ".join(f"{size:.0f}" for size in memory)
    yield "Memory of server and browser after each 200 of 1,000 renders", f"{sizes} MB", "", "", "flat"
