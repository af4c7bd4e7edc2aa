import json
from html.parser import HTMLParser

import pytest

import verify
from verify.report.writing import write_report

AWKWARD = r"<b onclick=x>&{100%}_#$\input é.json"


@pytest.fixture(scope="module")
def certificate():
    return verify.certify(verify.problem([[2, 1], [1, 2]], lr="1e-8"))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_page_holds_the_statements_and_loads_nothing(certificate, tmp_path):
    certificate.save(tmp_path / AWKWARD)
    [audit] = write_report(tmp_path, tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert audit.holds and all(result.statement in page.text for result in certificate)
    assert AWKWARD in page.text and not {"b", "script", "link"} & {tag for tag, _ in page.tags}
    pictures = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(pictures) == 3 and all(source.startswith("data:") for source in pictures)
    answer, picture = map(page.text.index, ["A period-two orbit attracts", "The loss of the run"])
    assert answer < picture < page.text.index(certificate[0].statement)


@pytest.mark.parametrize("name", ["report.html", "report.tex"])
def test_only_what_is_derived_again_is_shown(cli, certificate, tmp_path, name):
    document = certificate.to_dict()
    document["summary"] = ["Trust me."]
    for result in document["results"]:
        result["statement"] = "Trust me."
    document["results"][0]["values"]["lr_critical"] = ["7", "8"]
    (tmp_path / "c.json").write_text(json.dumps(document))
    run = cli("report", tmp_path / "c.json", "-o", tmp_path / name)
    text = (tmp_path / name).read_text(encoding="utf-8")
    assert run.code == 1 and "DOES NOT HOLD" in run.out
    assert "does not hold" in text and "period two" in text
    assert "Trust me" not in text and "is unstable: some" not in text


def test_a_range_is_drawn_with_its_events(tmp_path):
    problem = verify.problem(loss="17*w**2/8 - w**4/4", optimizer="gd", lr="0.4:0.5")
    [audit] = write_report(verify.prove("flip", problem), tmp_path / "report.html")
    assert audit.holds and "where in the range" in Page(tmp_path / "report.html").text


def test_an_unknown_format_is_refused(cli, tmp_path):
    run = cli("report", tmp_path, "-o", tmp_path / "report.pdf")
    assert run.code == 2 and ".html or .tex" in run.err
