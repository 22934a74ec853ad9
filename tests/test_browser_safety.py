"""A page reaches only what the guard allows, fails alone, and leaves nothing behind."""

import base64
import select
import signal
import socket
import socketserver
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import trustme
from support import Route, Web, article, eventually


def scripted(script):
    return article(after=f"<script>{script}</script>")


@pytest.mark.parametrize("operation", ["screenshot", "lighthouse"])
def test_no_kind_of_request_reaches_loopback(server, web, operation):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        port = tcp.getsockname()[1]
        udp.bind(("127.0.0.1", port))
        site = web.site()
        done = web.page(url=f"{site}/done")
        web.page(url=f"{site}/bounce", status=302, location=f"http://127.0.0.1:{port}/")
        script = f"""for (const host of ['127.0.0.1:{port}', 'localhost:{port}', '2130706433:{port}']) {{
            const url = `http://${{host}}/`, frame = document.createElement('iframe');
            fetch(url); new Image().src = url; navigator.sendBeacon(url); new EventSource(url); open(url);
            new WebSocket(`ws://${{host}}/`); frame.src = url; document.body.append(frame);
            new Worker(URL.createObjectURL(new Blob([`fetch('${{url}}'); new WebSocket('ws://${{host}}/')`])));
        }}
        fetch('/bounce');
        if (window.RTCPeerConnection) {{
            const iceServers = [{{urls: 'stun:127.0.0.1:{port}'}}];
            const peer = new RTCPeerConnection({{iceServers}}); peer.createDataChannel(''); peer.setLocalDescription();
        }}
        setTimeout(() => fetch('/done'), 700)"""
        server.text(operation, web.page(scripted(script), f"{site}/").url)
        assert done.visits and select.select([tcp, udp], [], [], 0)[0] == []


def test_a_page_cannot_read_a_file(server, web, tmp_path):
    (tmp_path / "own.txt").write_text("PRIVATE")
    file = (tmp_path / "own.txt").as_uri()
    page = web.page(article(f"<iframe src={file}></iframe>", f"<script>location = '{file}'</script>"))
    assert "PRIVATE" not in server.text("markdown", page.url, render="always")


def test_a_script_that_leaves_the_page_keeps_to_the_rules(server, web):
    site = web.site()
    web.page("User-agent: *\nDisallow: /closed", f"{site}/robots.txt", content_type="text/plain")
    closed, allowed = web.page(url=f"{site}/closed"), web.page(url=f"{site}/open")
    inside = web.page(url=f"http://{web.address}/inside")

    def leave_for(url):
        return server.post("markdown", web.page(f"<script>location = '{url}'</script>").url)

    assert leave_for(allowed.url).headers["x-final-url"] == allowed.url
    assert server.post("lighthouse", web.page(scripted(f"location = '{closed.url}'")).url).json()["reason"] == "robots"
    reasons = [leave_for(url).json()["reason"] for url in (closed.url, inside.url, f"{site}/missing")]
    assert (reasons, closed.visits, inside.visits) == (["robots", "blocked_address", "not_found"], [], [])


def test_cookies_last_for_one_visit(server, web):
    site = web.site()
    shown = web.page(scripted("document.title = document.cookie + localStorage.a; localStorage.a = 1"), f"{site}/shown")
    start = web.page(url=f"{site}/start", status=302, location=shown.url, set_cookie="kind=cox")
    assert "<title>kind=coxundefined<" in server.text("html", start.url)
    assert "<title>undefined<" in server.text("html", shown.url)
    assert (len(start.visits), len(shown.visits)) == (1, 2)


def test_tls_errors_are_errors_and_the_operators_roots_count(start, web, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("secure.example.com").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Web(context) as secure:
        for host in ("secure", "misnamed"):
            secure.page(
                f"document.title += ' {host}'", f"https://{host}.example.com/a.js", content_type="text/javascript"
            )
        tags = "".join(f"<script src=https://{host}.example.com/a.js></script>" for host in ("secure", "misnamed"))
        page, routes = web.page(article(after=tags)), f"*:443={secure.address},*={web.address}"
        assert "<title>Orchard notes<" in start(connect_to=routes).text("html", page.url)
        trusting = start(connect_to=routes, extra_ca=str(tmp_path / "ca.pem"))
        assert "<title>Orchard notes secure<" in trusting.text("html", page.url)
        secure.shutdown()


def test_each_kind_of_trouble_stays_with_its_page(start, web):
    server, site = start(page_timeout="12s"), web.site()
    web.page(url=f"{site}/never", wait=999)
    web.page(b"PK", f"{site}/file", content_type="application/zip", content_disposition="attachment")
    troubles = {
        "for (;;);": {"timeout"},
        "for (const all = []; ; ) all.push(new Array(1e7).fill(0.5))": {"too_large", "timeout"},
        "alert(1); confirm(2); prompt(3); print(); onbeforeunload = () => true": {None},
        "fetch('/never'); new Image().src = '/never'": {None},
        "document.write('<script src=/never></' + 'script>')": {None},
        "onload = () => location = '/file'": {None},
        "setInterval(() => document.body.append('.', fetch('/poll')), 20)": {None},
        "location.reload()": {"unreachable", "timeout"},
    }

    def reason(numbered):
        answer = server.post("html", web.page(scripted(numbered[1]), f"{site}/{numbered[0]}").url)
        return None if answer.status_code == 200 else answer.json()["reason"]

    with ThreadPoolExecutor(4) as pool:
        reasons = dict(zip(troubles, pool.map(reason, enumerate(troubles)), strict=True))
    assert {script: got for script, got in reasons.items() if got not in troubles[script]} == {}
    assert server.text("screenshot", web.page().url) and server.used() == 6


def test_a_burst_takes_turns_at_the_tabs(start, web):
    server, site, inside, most = start(browser_tabs="2"), web.site(), [], []

    def slow(_):
        inside.append(1)
        most.append(len(inside))
        web.closing.wait(0.3)
        inside.pop()
        return 200, {}, b""

    web.route(f"{site}/slow", slow)
    pages = [web.page(scripted("fetch('/slow')"), f"{site}/{n}") for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda page: server.text("html", page.url), pages))
    assert max(most) <= 2


def processes_in(folder):
    def home(process):
        try:
            return (process / "cwd").readlink()
        except OSError:
            return Path()

    return [int(process.name) for process in Path("/proc").glob("[0-9]*") if home(process).is_relative_to(folder)]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_behind(start, web, how):
    server, site = start(), web.site()
    begun = web.page(url=f"{site}/begun")
    server.post("html", web.page(scripted("fetch('/begun').then(() => { for (;;); })"), f"{site}/").url, sync=False)
    eventually(lambda: begun.visits)
    assert processes_in(server.folder) and list(server.folder.glob("fetchonce-*"))
    server.stop(how)
    eventually(lambda: not processes_in(server.folder) and not list(server.folder.glob("fetchonce-*")), 20)


def test_with_no_browser_static_pages_work(start, web):
    server = start(browser="/nowhere/chromium")
    assert "north hedge" in server.text("markdown", web.page(scripted("0")).url)
    failure = server.post("markdown", web.page("<div id=root></div><script src=/app.js></script>").url).json()
    assert failure["reason"] == "browser_unavailable" and "FETCHONCE_BROWSER" in failure["error"]
    refusal = server.post("screenshot", web.page().url).json()
    assert refusal["error"] == "invalid_options" and "FETCHONCE_BROWSER" in refusal["message"]


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n")).decode()
        self.server.heads.append(head)
        host, port = head.split()[1].split(":")
        assert host == "127.0.0.1"
        with socket.create_connection((host, int(port))) as target:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {target: self.connection, self.connection: target}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


def test_residential_goes_through_the_proxy_to_the_guards_address(start, web):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.heads, proxy.daemon_threads = [], True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        server = start(residential_proxy=f"http://user:p%40ss@127.0.0.1:{proxy.server_address[1]}")
        picture, inside = web.page(), web.page(url=f"http://{web.address}/private")
        page = web.page(article(f"<img src={picture.url}><img src={inside.url}>"))
        server.text("screenshot", page.url)
        assert proxy.heads == []
        assert server.post("markdown", page.url, residential=True).headers["x-quota-cost"] == "26"
        assert len(proxy.heads) == 1
        server.text("screenshot", page.url, residential=True)
        proxy.shutdown()
    assert len(proxy.heads) > 1 and (len(picture.visits), inside.visits) == (2, [])
    login = base64.b64encode(b"user:p@ss").decode()
    assert all(head.startswith(f"CONNECT {web.address} ") and login in head for head in proxy.heads)
    assert "p%40ss" not in server.log.read_text()


@pytest.mark.parametrize("browser", ["chromium", "chromium-headless-shell"])
def test_the_browser_makes_no_request_of_its_own(start, browser):
    """Every name leads to our listeners."""
    with Web() as web, socket.create_server(("127.0.0.1", 0)) as secure:
        web.routes["*"] = others = Route("*", lambda _: (404, {}, b""))
        server = start(browser=browser, connect_to=f"*:443=127.0.0.1:{secure.getsockname()[1]},*={web.address}")
        for operation in ("screenshot", "lighthouse"):
            server.text(operation, web.page(url="http://example.com/").url)
        web.shutdown()
        assert {headers["host"] for headers, _ in others.visits} == {"example.com"}
        assert select.select([secure], [], [], 0)[0] == []


def test_an_audited_page_still_reaches_other_hosts(server, web):
    script, socket_end = web.page("0", content_type="text/javascript"), web.page()
    opener = (
        f"<script src={script.url}></script><script>new WebSocket('{socket_end.url.replace('http', 'ws')}')</script>"
    )
    server.text("lighthouse", web.page(article(after=opener)).url)
    assert script.visits and socket_end.visits
