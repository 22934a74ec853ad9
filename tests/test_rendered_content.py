"""Rendering loses nothing, and adds what only a browser can know."""

import base64
import io
import json
import re

import pytest
from PIL import Image
from support import ROOT, article

PACKAGES = ROOT / ".tools/npm/node_modules"


def rendered(server, page, **page_options):
    return server.text("markdown", page.url, render="always", page_options=page_options)


def serve_files(web, site, folder, *names):
    for name in names:
        kind = "text/css" if name.endswith(".css") else "text/javascript; charset=utf-8"
        web.page((PACKAGES / folder / name).read_bytes(), f"{site}/{name}", content_type=kind)


def test_swagger_ui_keeps_each_method_with_its_path(server, web):
    site = web.site()
    serve_files(web, site, "swagger-ui-dist", "swagger-ui-bundle.js", "swagger-ui.css")
    paths = {
        f"/{crop}/{{id}}": {
            method: {"tags": [crop], "summary": f"{verb} one of the {crop}", "responses": {}}
            for method, verb in (("get", "Show"), ("put", "Change"), ("delete", "Fell"))
        }
        for crop in ("apples", "pears", "plums")
    }
    spec = {"openapi": "3.0.0", "info": {"title": "Orchard API", "version": "1"}, "paths": paths}
    html = (
        "<!doctype html><title>Swagger UI</title><link rel=stylesheet href=swagger-ui.css><div id=ui></div>"
        f"<script src=swagger-ui-bundle.js></script><script>SwaggerUIBundle({{dom_id: '#ui', spec: {json.dumps(spec)}}})</script>"
    )
    text = server.text("markdown", web.page(html, f"{site}/").url)
    found = re.findall(r"\b(GET|PUT|DELETE)\s+\[?(/\w+/\{id\})", text)
    assert found == [(method.upper(), path) for path, methods in paths.items() for method in methods], text
    assert text.count("one of the") == 9, text


def test_a_deck_of_slides_is_read_whole(server, web):
    site = web.site()
    serve_files(web, site, "reveal.js/dist", "reveal.js", "reveal.css")
    slide = "<section><h2>Week {0}</h2><p>Prune row {0}.</p><p class=fragment>Burn heap {0}.</p></section>".format
    slides = "".join(f"<section>{slide(n)}{slide(n + 1)}</section>{slide(n + 2)}" for n in range(0, 30, 3))
    html = (
        f"<!doctype html><title>A talk</title><link rel=stylesheet href=reveal.css><div class=reveal><div class=slides>{slides}"
        "</div></div><script src=reveal.js></script><script>Reveal.initialize()</script>"
    )
    text = rendered(server, web.page(html, f"{site}/"))
    for pattern in (r"## Week (\d+)", r"Prune row (\d+)", r"Burn heap (\d+)"):
        assert re.findall(pattern, text) == [str(n) for n in range(30)], text


ROW = "`Tree ${i} bore a fair crop this year, and is to be pruned.`"
RECYCLERS = {
    "replaced": f"""rows.innerHTML = range.map(i => `<p style="position:absolute;top:${{i * 40}}px">` + {ROW}).join('')""",
    "reused": f"""range.forEach(i => {{
        const row = rows.children[i % 15] ?? rows.appendChild(document.createElement('div'));
        row.style = `position:absolute;height:40px;transform:translateY(${{i * 40}}px)`; row.textContent = {ROW} }})""",
    "a table": f"""rows.innerHTML = `<table style="position:absolute;top:${{range[0] * 40}}px;border-spacing:0">`
        + range.map(i => `<tr style="height:40px"><td>${{i}}<td>` + {ROW}).join('')""",
}


def recycling(web, draw):
    box = "<div id=box style='height:400px;overflow:auto'><div id=rows style='position:relative;height:8000px'></div></div>"
    script = f"""const draw = () => {{
        const first = Math.floor(box.scrollTop / 40);
        const range = [...Array(Math.min(15, 200 - first)).keys()].map(i => first + i); {draw} }};
        draw(); box.addEventListener('scroll', draw)"""
    return web.page(article(box, f"<script>{script}</script>"))


@pytest.mark.parametrize("draw", RECYCLERS.values(), ids=RECYCLERS)
def test_a_list_that_holds_only_the_rows_in_view(server, web, draw):
    page = recycling(web, draw)
    parts = json.loads(server.text("scrape", page.url, operations=["markdown", "html"], render="always"))["operations"]
    assert re.findall(r"Tree (\d+)", parts["markdown"]["result"]) == [str(n) for n in range(200)]
    assert "data-fetchonce" not in parts["html"]["result"]


def test_selectors_hold_for_every_row_of_such_a_list(server, web):
    page = recycling(web, RECYCLERS["a table"])
    text = rendered(server, page, include_selectors=["tr"], remove_selectors=["td:nth-child(2)"])
    assert re.findall(r"\w+", text) == [str(n) for n in range(200)], text


def test_a_clock_is_no_such_list(server, web):
    script = "let n = 0; onscroll = () => clock.textContent = `It is ${n++} past nine.`"
    page = web.page(
        article("<p id=clock>It is nine.</p><div style='height:9000px'></div>", f"<script>{script}</script>")
    )
    text = rendered(server, page)
    assert (text.count("It is"), text.count("Windfalls")) == (1, 1), text


@pytest.mark.parametrize(
    ("html", "wanted"),
    [
        ("<p><span style='margin-right:1em'>12</span><span>4 crates</span>", "12 4 crates"),
        ("<style>p span{display:block}</style><p><span>12</span>4 crates", "12 4 crates"),
        ("<p><span>20</span><span>24</span> was wet", "2024 was wet"),
        ("<p><span style='float:left;font-size:3em;padding:4px'>A</span>pples keep", "Apples keep"),
        ("<p>Two <code style='padding:0 6px'>Tree</code>s stand", "Two `Tree`s stand"),
        ("<style>ol{list-style:lower-roman}</style><ol><li>Dig<li>Plant</ol>", "- i. Dig\n- ii. Plant"),
        ("<iframe title=Grafting src='http://films.example.org/embed/7'></iframe>", "[Grafting](http://films.example"),
    ],
)
def test_what_a_style_sheet_shows(server, web, html, wanted):
    assert wanted in rendered(server, web.page(article(html + "<p>That is all for this year.")))


def test_selectors_are_matched_in_the_live_page_before_any_removal(server, web):
    page = web.page(article("<div id=a><style></style><h2>Pears</h2><p>First.</p><p>Second.</p></div>"))
    options = {"include_selectors": ["#a > :nth-child(3)"], "remove_selectors": ["h2"]}
    assert rendered(server, page, **options) == "First."
    assert server.text("markdown", page.url, render="never", page_options=options) == "First."


def test_what_a_script_adds_can_be_included(server, web):
    script = "<script>document.querySelector('main').append(Object.assign(document.createElement('b'), {innerText: 'Late.'}))</script>"
    page = web.page(article(after=script))
    assert server.text("markdown", page.url, page_options={"include_selectors": ["b"]}) == "**Late.**"


def test_a_scrapes_other_parts_ignore_the_choice_of_content(server, web):
    page = web.page()
    server.text("scrape", page.url, operations=["markdown", "meta"], page_options={"content": "all"})
    assert [server.post(name, page.url).headers["x-cache"] for name in ("meta", "markdown")] == ["hit", "miss"]


BOX = "<div id=box style='height:300px;background:red;{}'></div>"
FAR_DOWN = {
    "drawn only in view": f"<div style='content-visibility:auto;contain-intrinsic-size:300px'>{BOX.format('')}</div>",
    "hidden on leaving the view": BOX.format("opacity:0")
    + "<script>new IntersectionObserver(([seen]) => box.style.opacity = +seen.isIntersecting).observe(box)</script>",
    "animated by scrolling": "<style>@keyframes in {from {opacity:0}}</style>"
    + BOX.format("animation:in linear both;animation-timeline:view()"),
}


@pytest.mark.parametrize("box", FAR_DOWN.values(), ids=FAR_DOWN)
def test_a_full_screenshot_has_no_blank_areas(server, web, box):
    page = web.page(f"<!doctype html><body style='margin:0'><div style='height:5000px'></div>{box}")
    picture = Image.open(io.BytesIO(base64.b64decode(server.text("screenshot", page.url))))
    assert picture.convert("RGB").getpixel((5, 5200)) == (255, 0, 0)


def through_a_pdf(server, web, html):
    pdf = base64.b64decode(server.text("pdf", web.page(html).url))
    return server.text("markdown", web.page(pdf, content_type="application/pdf").url)


@pytest.mark.parametrize("columns", [2, 3])
def test_a_pdfs_short_columns_are_read_in_turn(server, web, columns):
    paragraphs = [
        f"Row {n} of the orchard was planted in a wet spring and has been pruned by the same hands ever since then."
        for n in range(6)
    ]
    body = "".join(f"<p style='margin-top:0'>{text}" for text in paragraphs)
    html = f"<p style='break-after:page'>The cover.<h1>Rows</h1><div style='columns:{columns};gap:30px'>{body}</div>"
    text = " ".join(through_a_pdf(server, web, html).split())
    assert text.endswith(f"The cover. # Rows {' '.join(paragraphs)}"), text


def test_a_pdfs_text_stays_text(server, web):
    lines = "<p>A [link](x) and a &lt;sup&gt; with _2*3*4_ in it.<p style='break-before:page'>&gt; no quotation, as it is text."
    text = through_a_pdf(server, web, article(lines))
    assert text.startswith("# Orchard notes\n"), text
    assert r"A \[link\](x) and a \<sup> with \_2\*3\*4\_ in it." in text and r"\> no quotation" in text, text
    assert "**north**" in through_a_pdf(server, web, article().replace("north", "<b>north</b>"))
    text = through_a_pdf(server, web, article().replace("north", "<b>north</b> 2*3 https://example.com/_a~b,"))
    assert r"**north** 2\*3 [https://example.com/\_a\~b](https://example.com/_a~b), hedge" in text, text
