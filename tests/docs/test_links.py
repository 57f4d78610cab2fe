import pytest

from tests.docs.pages import PAGES, anchors, links
from tests.support import ROOT


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    path = (ROOT / page).parent / file if file else ROOT / page
    return path.exists() and (not anchor or anchor in anchors(path))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


def test_the_readme_leads_to_every_page():
    linked = {link.partition("#")[0] for link in links("README.md")}
    assert {page for page in PAGES[1:] if not page.startswith("docs/support/")} <= linked
