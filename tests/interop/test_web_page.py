"""The server's web page in Chromium. Screenshots are left in build/screenshots, for people to look at."""

import shlex
import sqlite3
import subprocess
from pathlib import Path

import pytest

from harness.browser import DOWN, ENTER, LEFT, RIGHT, TAB, start_browser, wait_for
from harness.catalogs import attach
from harness.server import TARN, Client, serve

SCREENSHOTS = Path(__file__).parents[2] / "build/screenshots"
MARKUP = """<img src=x onerror="document.title='run'">'s $(x) `y` {{z}} #?%"""
NAMED = '"' + MARKUP.replace('"', '""') + '"'
SAID = "'" + MARKUP.replace("'", "''") + "'"

SHOP = f"""
USE lake; CREATE SCHEMA shop; CREATE SCHEMA reports; CREATE SCHEMA odd;
CREATE TABLE shop.orders (order_id BIGINT NOT NULL, customer_id BIGINT, day DATE, total DECIMAL(10, 2),
    ship_to STRUCT(city VARCHAR, postcode VARCHAR));
COMMENT ON TABLE shop.orders IS 'One row for each order, from the shop and the web site.';
COMMENT ON COLUMN shop.orders.total IS 'In euros, with tax';
CREATE TABLE shop.customers WITH (format = 'iceberg') AS SELECT range AS customer_id, 'Oslo' AS city FROM range(40);
CREATE VIEW shop.recent AS FROM shop.orders WHERE day > DATE '2026-03-03';
CREATE TABLE odd.{NAMED} WITH (format = 'iceberg', {SAID} = {SAID}) AS SELECT 1 AS {NAMED};
COMMENT ON TABLE odd.{NAMED} IS {SAID}; COMMENT ON COLUMN odd.{NAMED}.{NAMED} IS {SAID};
"""
REPORTS = f"""
DELETE FROM shop.orders WHERE order_id % 5 = 0;
SET tarn_job = 'model.shop.sales';
CREATE TABLE reports.sales AS FROM shop.recent JOIN shop.customers USING (customer_id);
SET tarn_job = 'model.shop.cities';
CREATE TABLE reports.cities AS SELECT city, sum(total) total FROM reports.sales
    WHERE city IN (SELECT city FROM shop.customers) GROUP BY 1;
SET tarn_job = {SAID}; SET tarn_inputs = ['/in/' || {SAID}]; INSERT INTO odd.{NAMED} VALUES (2);
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with attach(folder / "lake") as db:
        db.execute(SHOP)
        for day in range(1, 7):
            rows = (
                f"SELECT {day * 1000} + range order_id, range % 40 customer_id, DATE '2026-03-0{day}' AS day, 9.5 total"
            )
            db.execute(f"COPY ({rows} FROM range({day * 100})) TO '{folder}/orders_{day}.csv'")
            db.execute(f"INSERT INTO shop.orders BY NAME FROM '{folder}/orders_{day}.csv'")
        db.execute(REPORTS)
    with serve(folder) as running:
        yield running


@pytest.fixture(scope="module")
def analyst(server):
    root = server.root()
    client = root.new_principal("analyst")
    root.grant("analyst", "TABLE_READ_DATA", "reports", "namespace")
    return client


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    SCREENSHOTS.mkdir(exist_ok=True)
    with start_browser(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def page(chromium, server):
    """At the door. Any script error, and any breach of the page's policy, fails the test."""
    chromium.emulate()
    chromium.open(f"{server.url}/health")
    chromium.evaluate("sessionStorage.clear()")
    chromium.complaints()
    chromium.open(server.url)
    yield chromium
    assert [line for line in chromium.complaints() if "responded with a status of 40" not in line] == []


def type_credential(page, credential):
    page.texts("#door:not([hidden]) [name=id]:focus")
    for text, key in zip(credential.split(":"), (TAB, ENTER), strict=True):
        page.paste(text)
        page.type(key)


def sign_in(page, credential):
    type_credential(page, credential)
    page.texts("#app:not([hidden]) #content > *")


def go(page, name, tab):
    page.evaluate("location.hash = arguments[0]", f"#/lake/{name}?{tab}")
    shown = "[document.querySelector('.tabs [aria-current]')?.hash, document.querySelector('.panel')?.ariaBusy]"
    wait_for(lambda: page.evaluate(shown) == [page.evaluate("location.hash"), "false"])


def test_signing_in_and_out(page, server, analyst):
    type_credential(page, "nobody:wrong")
    assert page.texts("#refusal:not(:empty)") == ["The client id or secret is wrong."]
    page.screenshot(SCREENSHOTS / "sign-in.png")
    page.open(server.url)
    sign_in(page, analyst.credential)
    assert page.texts("#names .name") == ["reports", "cities", "sales"]
    go(page, "reports/sales", "lineage")
    assert page.texts(".node strong") == ["sales", "cities"]
    go(page, "reports/sales", "grants")
    assert page.texts(".chip") == ["TABLE_READ_PROPERTIES", "TABLE_READ_DATA"]
    token = page.evaluate("sessionStorage.getItem('tarn.token')")
    page.click("#sign-out")
    page.texts("#door:not([hidden])")
    assert page.evaluate("[sessionStorage.length, document.body.textContent.includes('sales')]") == [0, False]
    wait_for(lambda: Client(server.url, token).send("GET", "/api/web/v1/names")[0] == 401)


def test_a_table_from_every_side_by_keyboard(page, server, analyst):
    sign_in(page, server.credential)
    page.screenshot(SCREENSHOTS / "overview.png")
    page.type(f"/shop.r{DOWN}{ENTER}")
    assert page.texts("article:has(.code) h1") == ["recent"]
    page.type(f"/ORD{ENTER}")
    assert page.texts("td.strong") == ["order_id", "customer_id", "day", "total", "ship_to"]
    assert "In euros, with tax" in page.texts("td.prose")
    assert page.texts(".figures dd")[:2] == ["1,680", "1"]
    page.screenshot(SCREENSHOTS / "columns.png")

    page.type(TAB * 2 + ENTER)
    assert page.texts(".chart strong") == ["1,680", "1"]
    page.type(TAB * 5 + LEFT * 2 + RIGHT)
    assert page.texts(".chart strong") == ["2,100", "1"]
    page.screenshot(SCREENSHOTS / "history.png")

    go(page, "reports/sales", "lineage")
    assert sorted(page.texts(".node strong")) == ["6 files", "cities", "customers", "orders", "sales"]
    page.emulate(scheme="dark")
    page.screenshot(SCREENSHOTS / "lineage-dark.png")
    go(page, "reports/sales", "grants")
    assert page.texts("td") == ["analyst", "TABLE_READ_DATA", "Schema reports", "analyst"]
    page.screenshot(SCREENSHOTS / "grants-dark.png")


def test_a_narrow_screen_never_scrolls_sideways(page, server):
    page.emulate(width=375, height=720)
    sign_in(page, server.credential)
    page.screenshot(SCREENSHOTS / "narrow-list.png")
    for tab in ("columns", "history", "lineage", "details", "connect"):
        go(page, "shop/orders", tab)
        assert page.evaluate("[document.body, content].every((box) => box.scrollWidth <= box.clientWidth)"), tab
        if tab == "history":
            page.screenshot(SCREENSHOTS / "narrow-history.png")
    page.click(".back")
    page.click("#names a[title='shop.customers']")
    assert page.texts("h1:not(#door *):not(:has(+ .comment))") == ["customers"]


def test_users_text_stays_text(page, server):
    sign_in(page, server.credential)
    page.click("#names a[title^='odd.']")
    name = page.evaluate("location.hash").removeprefix("#/lake/")
    for tab, selector in [("columns", "h1, .comment, td"), ("details", "dt, dd"), ("lineage", "td, .node strong")]:
        go(page, name, tab)
        assert page.texts(f"article :is({selector})").count(MARKUP) >= 2, tab
        assert page.evaluate("document.querySelectorAll('#content img, #names img').length") == 0
    parses = "(() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } })()"
    assert page.evaluate(parses) == "TypeError"
    assert "TrustedHTML" in page.complaints()[0]


@pytest.mark.parametrize("table", ["odd", "shop.orders"])
def test_the_snippets_run(page, server, table, monkeypatch, capsys):
    sign_in(page, server.credential)
    page.click(f"#names a[title^='{table}']")
    go(page, page.evaluate("location.hash").removeprefix("#/lake/"), "connect")
    page.click(".choices input")
    snippets = {}
    for engine in page.texts(".choices label"):
        [snippets[engine]] = page.texts("pre")
        page.type(RIGHT)
    page.screenshot(SCREENSHOTS / "connect.png")

    monkeypatch.setenv("TARN_CREDENTIAL", server.credential)
    column = "<img" if table == "odd" else "order_id"
    script = f'tarn() {{ {shlex.join(TARN)} "$@"; }}\n{snippets["Tarn"]}'
    assert column in subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True).stdout
    for engine in ("DuckDB", "Polars", *["PyIceberg"] * (table == "odd")):
        exec(snippets[engine], {})
        assert column in capsys.readouterr().out, engine


def test_ten_thousand_tables_cost_a_screenful_of_rows(page, server):
    columns = "id, parent_id, name, folded_name, kind, format, location, is_namespace"
    rows = [(f"s{i}", "", *[f"team_{i:02}"] * 2, "namespace", None, None, 1) for i in range(50)]
    rows += [(f"t{i}", f"s{i % 50}", *[f"events_{i:05}"] * 2, "table", "delta", f"t{i}", 0) for i in range(10_000)]
    with sqlite3.connect(server.lake / "catalog.db") as catalog:
        catalog.executemany(f"INSERT INTO records ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    sign_in(page, server.credential)
    page.type("/events")
    assert page.texts("#found") == ["10,000 results"]
    assert len(page.texts("#names > *")) < 60
    page.screenshot(SCREENSHOTS / "many.png")
    page.evaluate("scroller.scrollTop = scroller.scrollHeight")
    wait_for(lambda: "events_09999" in page.texts("#names .name"))
    page.paste(" 777 team_27")
    assert page.texts("#names .name") == [f"events_0{i}777" for i in range(10)]
