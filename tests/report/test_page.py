"""The page of `inspect --html`."""

from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from tests.support.sensor_models import echo_build
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.project import pipeline
from tinyarena_host.report.html import render_page
from tinyarena_host.report.summary import summarise

ODD_NAME = """</title></svg><b class="x">a & 'b'</b>"""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def page_for(build):
    return Page(render_page(build, summarise(build)))


def page_of(name):
    model = ModelBuilder()
    source = model.input((1, 40), "int8", scale=0.1, name=name)
    hidden = model.tensor((1, 80), "int8", scale=0.1, name=name)
    model.op("FULLY_CONNECTED", [source, model.constant(np.ones((80, 40), np.int8), scale=0.1), None], [hidden])
    target = model.output((1, 20), "int8", scale=0.1, name=name)
    model.op("FULLY_CONNECTED", [hidden, model.constant(np.ones((20, 80), np.int8), scale=0.1), None], [target])
    build = pipeline.prepare_bytes(model.build(), "model")
    build = replace(build, name=name, notes=[name], attachments={"labels": name.encode()})
    return page_for(build)


@pytest.fixture(scope="module")
def page():
    return page_of("plain")


def test_names_stay_text(page):
    odd = page_of(ODD_NAME)
    assert [tag for tag, _ in odd.elements] == [tag for tag, _ in page.elements]
    assert sum(ODD_NAME in text for text in odd.texts) == sum("plain" in text for text in page.texts) > 8


def test_the_page_fetches_and_runs_nothing(page):
    assert not {"script", "link", "img", "iframe"} & {tag for tag, _ in page.elements}
    assert not {"src", "href"} & {key for _, attributes in page.elements for key in attributes}
    assert not any("url(" in text or "@import" in text for text in page.texts)


def test_it_shows_the_steps_and_the_plan_to_scale(page):
    assert {"4,800", "3,200", "1,600", "FULLY_CONNECTED", "Raspberry Pi Pico"} <= set(page.texts)
    blocks = [attributes for _, attributes in page.elements if attributes.get("class", "").startswith("block")]
    heights = np.array([float(block["height"]) for block in sorted(blocks, key=lambda block: float(block["x"]))])
    np.testing.assert_allclose(heights / heights[0], [1, 2, 0.5], rtol=1e-3)


def test_a_model_with_no_steps_has_a_page():
    assert "Memory plan" in page_for(echo_build((1, 4))).texts
