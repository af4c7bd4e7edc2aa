"""Redraw the pictures of docs/gallery.md: `python docs/gallery.py [NAME...]`."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import verify

IMAGES = Path(__file__).with_name("images")


def paper(example: str = "paper-3d", **changes: object) -> verify.Problem:
    return verify.problem(example=example, **changes)


def surveyed(problem: verify.Problem, *vary: str, **options: object) -> Figure:
    found = verify.survey(problem, vary, progress=True, **options)
    print(found)
    return verify.plot_survey(found)


def iris() -> Figure:
    return verify.plot_run(
        verify.certify(verify.load_problem(IMAGES.parents[1] / "examples/iris.json"))
    )


def spikes() -> Figure:
    problem = verify.problem([[2, 1], [1, 3]], optimizer="adam", x0="0.3,-0.2")
    return verify.plot_run(verify.certify(problem))


def orientation() -> Figure:
    angles = "angle-x=-180:174:60", "angle-y=-90:90:31", "angle-z=-180:174:60"
    return surveyed(paper(spectrum="0.5,0.8,1.18", lr="3e-6"), *angles, certify=True)


def memory() -> Figure:
    return surveyed(paper(), "lr=5e-8:3.95e-6:196", "beta=0.835:0.995:161", certify=True)


def adam() -> Figure:
    return surveyed(paper(optimizer="adam"), "lr=9e-8:3e-6:195", "beta1=0:0.9:181", certify=True)


def basins() -> Figure:
    return surveyed(paper("paper-2d", lr="3.75e-6"), "X1=-1:1:200", "X2=-1:1:200", discard=10_000)


def bifurcations() -> Figure:
    return verify.plot_diagram(
        verify.diagram(paper(), "lr=1e-7:3e-6:1500", carry=True, samples=512)
    )


def one_dimension() -> Figure:
    return verify.plot_diagram(
        verify.diagram(verify.problem([[1]], beta="0.98", eps="1e-7"), "lr=5e-8:2e-6:600")
    )


def two_dimensions() -> Figure:
    return verify.plot_diagram(verify.diagram(paper("paper-2d"), "lr=5e-8:7.5e-6:1000"))


def four_dimensions() -> Figure:
    return verify.plot_diagram(verify.diagram(paper("paper-4d"), "lr=1e-7:3e-6:800"))


def five_dimensions() -> Figure:
    return verify.plot_diagram(verify.diagram(paper("paper-5d"), "lr=1e-7:3e-6:800"))


def eps_inside() -> Figure:
    return verify.plot_diagram(verify.diagram(paper(eps_inside=True), "lr=3e-4:1e-1:800:log"))


def radii() -> Figure:
    return verify.plot_radii(verify.diagram(paper(), "lr=2e-7:1:120:log", samples=4096))


def chaos() -> Figure:
    return verify.plot_attractor(paper(lr="1.06e-6"), steps=60_000)


def coexistence() -> Figure:
    problem = paper(lr="1.0514e-6")
    found = verify.attractors(problem, starts=768, discard=4_000_000)
    print(*found, sep="\n")
    return verify.plot_attractors(problem, found, pairs=[("X1", "X2"), ("W1", "W3")])


def schedule() -> Figure:
    found = verify.schedule(paper(lr="0.1", x0="400,-300,200"))
    print(found)
    return verify.plot_schedule(found)


PICTURES = {
    draw.__name__.replace("_", "-"): draw
    for draw in (
        *(iris, spikes),
        *(orientation, memory, adam, basins, bifurcations, one_dimension, two_dimensions),
        *(four_dimensions, five_dimensions, eps_inside, radii, chaos, coexistence, schedule),
    )
}


def save_small(picture: Figure, path: Path) -> None:
    """With a palette, which makes the file a third of the size."""
    from PIL import Image

    picture.savefig(path, dpi=130)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(
        path, optimize=True
    )


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PICTURES):
        sys.exit(f"no picture {', '.join(unknown)}; choose from {', '.join(PICTURES)}")
    for name in sys.argv[1:] or PICTURES:
        save_small(PICTURES[name](), IMAGES / f"{name}.png")
