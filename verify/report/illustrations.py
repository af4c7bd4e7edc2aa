"""The pictures of a report, each with a caption that says whether it is proved or observed."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from verify.certificates.certificate import Certificate
from verify.engine.lengths import run_length
from verify.engine.starts import age_of_start
from verify.provers.observed import conditions, whose_run
from verify.report import style
from verify.report.projections import plot_attractor
from verify.report.runs import Story, drawn

MAX_SIMULATED = 100

Illustration = tuple[Figure, str]


def of_run(story: Story) -> Iterator[Illustration]:
    """A picture for each panel, so that a narrow page can stack them."""
    for panel in story.panels:
        yield drawn([panel]), f"{panel.caption} Grey is observed in floats, and not proved."


def of_results(certificate: Certificate) -> Iterator[Illustration]:
    """Where the bifurcations lie in a range; or the attractor, if it has over two points."""
    problem, proved = certificate.problem, [result for result in certificate if result.proved]
    if problem.box:
        name, (low, high) = next(iter(problem.box.items()))  # events need a range in only one
        events = [(r.claim, float(r.values["at"])) for r in proved if "at" in r.values]
        if events:
            marks = [("from", float(low)), *events, ("to", float(high))]
            yield _number_line(name, marks), "Proved: where in the range each event lies."
        return
    has_shape = any(r.claim in ("circle", "chaos") or r.values.get("period", 0) > 2 for r in proved)
    if has_shape and problem.dimension <= MAX_SIMULATED:
        caption = f"Observed in floats, not proved: the states that {whose_run(problem)} visits"
        assumed = conditions(problem, age_of_start(problem))
        steps = run_length(problem)
        picture = plot_attractor(problem, steps, min(steps, 5000))
        yield picture, f"{caption} after {steps:,} steps ({assumed})."


@style.styled
def _number_line(name: str, marks: Sequence[tuple[str, float]]) -> Figure:
    picture = style.figure(6.4, 1.4)
    axes = picture.subplots()
    words = list(dict.fromkeys(word for word, _ in marks))
    for word, colour, marker in zip(words, style.PALETTE, "Dos^vPX*"):
        places = [place for other, place in marks if other == word]
        axes.plot(places, [0] * len(places), marker, color=colour, label=word, clip_on=False)
    places = [place for _, place in marks]
    if max(places) > 20 * min(places) > 0:
        axes.set_xscale("log")
    else:
        axes.set_xlim(0 if name == "lr" else None, None)
    axes.set(xlabel=style.label(name), yticks=[], ylim=(0, 1))
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.legend(loc="upper center", ncols=len(words))
    return picture
