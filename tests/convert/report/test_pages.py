import base64
import io
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import convert
from convert.report.charts import Axis
from convert.report.pages import page
from convert.report.pictures import picture
from targets.base.graph import MODULE_KEY
from targets.vendor import Pixels
from tests.convert.tiny import FAST, cnn, write_inputs

MARKUP = """</title><img src=x onerror="alert(1)">'&{{ 7 }}"""


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A model with a layer that bpu-x3 leaves to the CPU, and names that look like markup."""
    folder, model = tmp_path_factory.mktemp("inputs"), cnn(tail="g = Gemm<transB=1>(f, w3)\n y = Softmax(g)")
    for node in model.graph:
        node.name += MARKUP
        node.metadata_props[MODULE_KEY] = f"{node.op_type.lower()}{MARKUP}"
    model.graph.outputs[0].name += MARKUP
    write_inputs(folder, model)
    return {"model": folder / "net.onnx", "calib": folder / "calib.npy", **FAST}


@pytest.fixture(scope="module")
def result(inputs, tmp_path_factory):
    return convert.run(**inputs, target="bpu-x3", min_sqnr=90, out=tmp_path_factory.mktemp("result"))


def test_the_verdict_comes_first_and_each_fallback_has_its_reason(result):
    text = Parsed((result.folder / "report.html").read_text(encoding="utf-8")).text
    assert text.index("Failed") < text.index(result.report.failures[0]) < text.index("Where it runs")
    (reason,) = {node.reason for node in result.report.placement.nodes if node.op == "Softmax" and node.place == "cpu"}
    assert text.index("Where it runs") < text.index(reason) < text.index("Where the error comes from")


def test_names_stay_text_in_every_view(result, inputs):
    views = [page(result.report), result._repr_html_(), convert.check(inputs["model"], target="bpu-x3")._repr_html_()]
    for parsed in map(Parsed, views):
        assert MARKUP in parsed.text
        assert not any(tag == "img" or "onerror" in attributes for tag, attributes in parsed.tags)


def test_a_loaded_result_displays_the_same(result):
    assert convert.load(result.folder)._repr_html_() == result._repr_html_()


def test_a_notebook_display_styles_only_itself(result):
    html = result._repr_html_()
    css = re.sub(r"/\*.*?\*/|@media[^{]*{", "", html[len("<style>") : html.index("</style>")])
    selectors = [each.strip() for rule in re.findall(r"([^{}]+){", css) for each in rule.split(",")]
    assert selectors
    assert all(selector.startswith(".npu") for selector in selectors)
    assert "<script" not in html


def test_the_comparison_links_to_each_report_and_explains_an_impossible_pair(inputs, tmp_path):
    settings = inputs | {"target": "bpu-x3,qnn-htp", "precision": "int8,uint16"}
    comparison = convert.run(**settings, out=tmp_path)
    parsed = Parsed((tmp_path / "report.html").read_text(encoding="utf-8"))
    links = [attributes["href"] for tag, attributes in parsed.tags if tag == "a"]
    assert len(links) == 3
    assert all((tmp_path / link).is_file() for link in links)
    assert "Least error: qnn-htp" in parsed.text
    for text in (parsed.text, Parsed(comparison._repr_html_()).text):
        assert "bpu-x3 has no precision 'uint16'" in text


def test_a_picture_has_its_true_colours():
    red_as_bgr = np.broadcast_to(np.float32([-1, -1, 1])[:, None, None], (1, 3, 16, 16))
    address = picture({"x": red_as_bgr}, [Pixels("x", "bgr", (127.5,) * 3, (1 / 127.5,) * 3)])
    image = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    assert image.getpixel((8, 8)) == pytest.approx((255, 0, 0), abs=3)
    assert picture({"ids": np.zeros((1, 48), np.int64)}, []) is None


@pytest.mark.parametrize("values", [[], [0], [5, 5], [-3.2, 0.001], [1e-9, 3e-9], [0.1, 0.3], [2.5e9, -1e9]])
def test_an_axis_holds_its_values(values):
    axis = Axis.linear(values)
    assert 2 <= len(axis.ticks) <= 7
    assert all(axis.low <= value <= axis.high + 1e-12 for value in values)


@pytest.mark.slow
def test_in_a_browser_the_table_of_5000_nodes_sorts_and_searches_offline(result, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    report, first = result.report, result.report.placement.nodes[0]
    more = [first.model_copy(update={"name": f"extra{n}", "multiplies": n * 7 % 5000 * 1000}) for n in range(5000)]
    nodes = (*report.placement.nodes, *more)
    path = tmp_path / "report.html"
    large = report.model_copy(update={"placement": report.placement.model_copy(update={"nodes": nodes})})
    path.write_text(page(large), encoding="utf-8")
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"]).new_page()
        requests, problems = [], []
        tab.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda problem: problems.append(problem))
        tab.goto(path.as_uri())

        def column(index):
            cells = "(rows, i) => rows.map((row) => row.cells[i].textContent)"
            return tab.eval_on_selector_all("#nodes tbody tr", cells, index)

        multiplies = sorted(node.multiplies for node in nodes)
        for wanted in (multiplies[::-1], multiplies):
            tab.click("#nodes th:nth-child(5)")
            assert [int(text.replace(",", "") or 0) for text in column(4)] == wanted
        tab.fill("input[type=search]", "CPU softmax")
        assert column(2) == ["Softmax"]
        assert tab.inner_text("output") == f"1 of {len(nodes)}"
        tab.fill("input[type=search]", "")
        assert (len(column(0)), tab.is_visible("#nodes tr:nth-child(501)")) == (len(nodes), False)
        tab.fill("input[type=search]", "extra1")
        tab.check("#unfold")
        assert tab.is_visible("#nodes tr:nth-child(501)")
    assert (requests, problems) == ([path.as_uri()], [])
