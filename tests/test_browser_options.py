"""Each option of the browser, by its effect on the result."""

import base64
import io

import pytest
from PIL import Image
from pypdf import PdfReader
from support import article

RED, GREEN, WHITE = (255, 0, 0, 255), (0, 128, 0, 255), (255, 255, 255, 255)
BOXES = """<!doctype html><style>body{margin:0} @media (prefers-color-scheme:dark){#a{background:green!important}}</style>
<div id=a style="width:100px;height:50px;background:red"></div><div style="height:1900px"></div>
<div id=b style="width:60px;height:50px;background:green"></div>"""


def picture(server, page, **options):
    data = base64.b64decode(server.text("screenshot", page.url, screenshot_options=options))
    return Image.open(io.BytesIO(data))


@pytest.mark.parametrize(
    ("options", "size", "corner"),
    [
        ({}, (1350, 2000), RED),
        ({"full_page": False}, (1350, 797), RED),
        ({"full_page_max_height": 900}, (1350, 900), RED),
        ({"full_page": False, "viewport_width": 320, "viewport_height": 240}, (320, 240), RED),
        ({"device_scale_factor": 1.5}, (2025, 3000), RED),
        ({"selector": "#b"}, (60, 50), GREEN),
        ({"dark_mode": True}, (1350, 2000), GREEN),
        ({"hide_selectors": ["#a"]}, (1350, 2000), WHITE),
        ({"hide_selectors": ["#a"], "omit_background": True}, (1350, 2000), (0, 0, 0, 0)),
        ({"styles": "#a { background: green !important }"}, (1350, 2000), GREEN),
    ],
    ids=str,
)
def test_screenshot_options(server, web, options, size, corner):
    image = picture(server, web.page(BOXES, content_security_policy="script-src 'none'"), **options)
    assert (image.size, image.convert("RGBA").getpixel((5, 5))) == (size, corner)


def test_formats_quality_and_the_link(server, web):
    page, sizes = web.page(), []
    for kind, quality in (("jpeg", 5), ("jpeg", 95), ("webp", 80), ("png", 80)):
        answer = server.post("screenshot", page.url, screenshot_options={"format": kind, "quality": quality})
        file = server.http.get(answer.headers["x-result-url"])
        assert file.content == base64.b64decode(answer.text)
        assert Image.open(io.BytesIO(file.content)).format == kind.upper()
        assert (file.headers["content-type"], file.headers["x-content-type-options"]) == (f"image/{kind}", "nosniff")
        sizes.append(len(file.content))
    assert sizes[0] < sizes[1]
    assert server.http.get(str(file.url).replace(".png", ".txt")).status_code == 404


def test_a_format_crops_to_its_own_limit(server, web):
    tall = web.page("<body style='margin:0;height:17000px'>")
    assert picture(server, tall, format="webp", viewport_width=320).size == (320, 16383)


def test_a_full_page_has_its_lazy_pictures(server, web):
    site, png = web.site(), io.BytesIO()
    Image.new("RGB", (50, 50), "red").save(png, "png")
    web.page(png.getvalue(), f"{site}/red.png", wait=0.2, content_type="image/png")
    html = """<!doctype html><body style=margin:0><div style=height:9000px></div>
        <img loading=lazy src=/red.png?1 width=50 height=50><img id=late width=50 height=50><script>
        new IntersectionObserver(([seen]) => seen.isIntersecting && (late.src = '/red.png?2')).observe(late)</script>"""
    image = picture(server, web.page(html, f"{site}/")).convert("RGBA")
    assert [image.getpixel((x, 9020)) for x in (20, 70)] == [RED, RED]


def test_cjk_and_emoji_are_drawn(server, web):
    def drawn(text):
        return picture(server, web.page(f"<span style=font-size:60px>{text}</span>"), selector="span").convert("RGB")

    assert drawn("林").tobytes() != drawn("檎").tobytes()
    assert any(red > 200 and green < 90 for _, (red, green, _) in drawn("🍎").getcolors(10**6))


SHEETS = """<!doctype html><style>@page{size:A5 landscape;margin:0}
@media print{#s{display:none}} @media screen{#p{display:none}}</style>
<p id=s>onscreen</p><p id=p>onpaper</p><div style="height:3000px;background:red"></div><p>end"""


def test_pdf_options(server, web):
    page = web.page(SHEETS)

    def sheets(**options):
        return PdfReader(io.BytesIO(base64.b64decode(server.text("pdf", page.url, pdf_options=options)))).pages

    def size(sheet):
        return pytest.approx([float(sheet.mediabox.width), float(sheet.mediabox.height)], abs=1.5)

    plain = sheets()
    assert (size(plain[0]), len(plain), plain[0].extract_text().strip()) == ([595, 842], 3, "onpaper")
    papers = {"legal": [612, 1008], "tabloid": [792, 1224], "a3": [842, 1191], "a5": [420, 595]}
    assert {name: size(sheets(paper_size=name)[0]) for name in papers} == papers
    assert size(sheets(paper_size="letter", landscape=True)[0]) == [792, 612]
    assert [len(sheets(scale=50)), len(sheets(margin=50))] == [2, 5]
    assert sheets(media="screen")[0].extract_text().strip() == "onscreen"
    assert [b"1 0 0 rg" in of[1].get_contents().get_data() for of in (plain, sheets(print_background=False))] == [1, 0]
    [only] = sheets(single_page=True)
    assert "end" in only.extract_text()


def test_waiting_for_a_selector_and_a_delay(server, web):
    late = "<script>setTimeout(() => document.body.append(document.createElement('hr')), 2500)</script>"
    page = web.page(article(after=late))
    assert "<hr>" not in server.text("html", page.url)
    assert "<hr>" in server.text("html", page.url, page_options={"wait_for_selector": "hr"})
    assert "<hr>" in server.text("html", page.url, page_options={"delay": 2600})
    for operation, options in [
        ("markdown", {"page_options": {"wait_for_selector": "video"}}),
        ("screenshot", {"screenshot_options": {"selector": "video"}}),
    ]:
        assert server.post(operation, page.url, **options).json()["reason"] == "selector_not_found"


CLUTTER = """<p class=promo>PROMO</p><div class=ad-slot>ADVERT</div>
<div id=cookie-banner>NAMEDBANNER<button onclick="fetch('/clicked')">Accept</button></div>
<div style="position:fixed;bottom:0">We use cookies: PLAINBANNER</div>
<div role=dialog>NAMEDPOPUP</div><div style="position:fixed;inset:10%">PLAINPOPUP</div>"""
WORDS = {"PROMO", "ADVERT", "NAMEDBANNER", "PLAINBANNER", "NAMEDPOPUP", "PLAINPOPUP"}


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        ({}, set()),
        ({"remove_selectors": [".promo"]}, {"PROMO"}),
        ({"block_ads": True}, {"ADVERT"}),
        ({"block_cookie_banners": True}, {"NAMEDBANNER", "PLAINBANNER"}),
        ({"block_popups": True}, {"NAMEDPOPUP", "PLAINPOPUP"}),
    ],
)
def test_clutter_is_removed_and_never_clicked(server, web, options, gone):
    site = web.site()
    clicked, page = web.page(url=f"{site}/clicked"), web.page(article(CLUTTER), f"{site}/")
    for render, removed in (("always", gone), ("never", {word for word in gone if "PLAIN" not in word})):
        html = server.text("html", page.url, page_options=options, render=render)
        assert {word for word in WORDS if word not in html} == removed and "north hedge" in html
    assert clicked.visits == []


def test_ads_are_not_loaded(server, web):
    ad = web.page("0", "http://ad.doubleclick.net/tag.js", content_type="text/javascript")
    page = web.page(article(after=f"<script src={ad.url}></script>"))
    server.text("html", page.url, page_options={"block_ads": True})
    assert ad.visits == []
    server.text("html", page.url)
    assert len(ad.visits) == 1


def test_the_console_has_only_what_scripts_said(server, web):
    script = r"""console.log('no'); console.warn('%c%s of %d', 'color:red', 'one', 2, {a: 1});
        console.error('half \ud83c'); Promise.reject(new Error('bruised'))"""
    said = server.post("console", web.page(article(after=f"<img src=/missing><script>{script}</script>")).url).json()
    assert [entry["type"] for entry in said] == ["warning", "error", "exception"]
    assert said[0]["text"] == "one of 2 {a: 1}" and "half" in said[1]["text"] and "bruised" in said[2]["text"]


@pytest.mark.parametrize(("kind", "scale"), [("png", 1.5), ("jpeg", 2)])
def test_a_tall_picture_has_no_seams(server, web, kind, scale):
    bands = "".join(f"<div style='height:70px;background:{'#000' if n % 2 else '#fff'}'></div>" for n in range(150))
    fixed = "<div style='position:fixed;top:0;right:0;width:50px;height:50px;background:red'></div>"
    page = web.page(f"<!doctype html><body style=margin:0>{bands}{fixed}")
    image = picture(server, page, format=kind, device_scale_factor=scale).convert("RGB")
    assert image.size == (1350 * scale, 10500 * scale)
    column = [[image.getpixel((x, y)) for y in range(image.height)] for x in (10, image.width - 10)]
    assert [red < 128 for red, _, _ in column[0]] == [y // (70 * scale) % 2 == 1 for y in range(image.height)]
    assert max(y for y, (red, green, _) in enumerate(column[1]) if red - green > 128) < 52 * scale
