"""Passing faults, and sites that say to wait."""

import itertools
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from support import article, eventually

PAGE = (200, {"content-type": "text/html"}, article().encode())


def answering(web, url, *answers):
    """A route that gives these answers and then a page, and the times at which it was asked."""
    times, left = [], itertools.chain(answers, itertools.repeat(PAGE))

    def answer(_):
        times.append(time.monotonic())
        return next(left)

    return web.route(url, answer).url, times


def wait(seconds):
    return 429, {"retry-after": str(seconds)}, b""


def test_a_page_has_three_tries_at_one_price(start, web):
    server = start()
    lucky, times = answering(web, f"{web.site()}/", (503, {}, b""), (502, {}, b""))
    assert "north hedge" in server.text("markdown", lucky) and len(times) == 3
    unlucky, times = answering(web, f"{web.site()}/", *[wait(0)] * 3)
    assert (server.post("markdown", unlucky).json()["target_status"], len(times), server.used()) == (429, 3, 1)


def test_a_check_for_bots_is_not_tried_again_but_its_wait_is_kept(server, web):
    wall = (429, {"retry-after": "2"}, b"<title>Just a moment...</title><script></script>")
    url, times = answering(web, f"{web.site()}/", wall)
    assert (server.post("markdown", url).json()["reason"], len(times)) == ("bot_challenge", 1)
    assert server.text("markdown", url) and times[1] - times[0] > 1.9


def test_a_wait_holds_through_a_redirect_and_a_restart(start, web):
    server, site = start(), web.site()
    first, asked = answering(web, f"{site}/first", wait(4))
    tokens = [server.post("markdown", first, sync=False).json()["token"]]
    eventually(lambda: "will be tried again" in server.log.read_text())
    server.stop(signal.SIGKILL)
    server.start()
    second, also_asked = answering(web, f"{site}/second")
    for url in (second, web.page(status=302, location=second).url):
        tokens.append(server.post("markdown", url, sync=False).json()["token"])
    assert all("north hedge" in server.client.wait(token).data for token in tokens)
    assert min(asked[1:] + also_asked) - asked[0] > 3.9


def test_robots_txt_is_fetched_once_for_a_burst(server, web):
    site = web.site()
    rules = "User-agent: *\n" + "".join(f"Disallow: /*a*b{n}\n" for n in range(20_000))
    robots = web.page(rules, f"{site}/robots.txt", wait=0.5)
    pages = [web.page(url=f"{site}/{'a' * 2000}{n}") for n in range(20)]
    with ThreadPoolExecutor(20) as pool:
        assert all(pool.map(lambda page: server.text("markdown", page.url), pages))
    assert len(robots.visits) == 1


def test_a_rendered_page_that_is_xhtml_or_not_found(server, web):
    xhtml = article(after="<script>if (1 &lt; 2) <![CDATA[document.title = 'Drawn']]></script>").replace(
        "<title>Orchard notes</title>", "<title/>"
    )
    html = server.text("html", web.page(xhtml, content_type="application/xhtml+xml").url)
    assert "<title>Drawn</title>" in html and "<p>The orchard" in html
    app = "<div id=root>{}</div><script>root.innerHTML = `{}`</script>"
    lost = "<h1>404</h1><p>This page could not be found."
    assert server.post("markdown", web.page(app.format("", lost)).url).json()["reason"] == "not_found"
    assert "north hedge" in server.text("markdown", web.page(app.format(lost, article())).url)
