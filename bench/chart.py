"""A run as an SVG chart: a bar for each peer and workload, from Weft's time to the peer's, on a log scale."""

import math
from xml.sax.saxutils import escape

from report import duration, hardware, peers, ratio
from systems import SYSTEMS

COLOURS = {
    "warp": "#009e73",
    "numba": "#0072b2",
    "taichi": "#e69f00",
    "cupy": "#56b4e9",
    "torch": "#d55e00",
    "compiled": "#cc79a7",
}
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 800, 200, 690, 84, 13, 12
INK, MUTED, RULE = "#1f2328", "#59636e", "#e1e4e8"


def text(x, y, words, anchor="start", size=12, colour=INK):
    style = f'text-anchor="{anchor}" font-size="{size}" fill="{colour}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def chart(run):
    keys = peers(run)
    groups = {
        name: {key: row[key]["step"] / row["weft"]["step"] for key in keys if key in row}
        for name, row in run["workloads"].items()
        if "weft" in row
    }
    powers = [math.log2(value) for group in groups.values() for value in group.values()]
    low, high = math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))

    def place(value):
        return LEFT + (RIGHT - LEFT) * (math.log2(value) - low) / (high - low)

    marks, y, level = [], TOP, place(1)
    for name, group in groups.items():
        height = BAR * max(len(group), 1)
        ours = duration(run["workloads"][name]["weft"]["step"])
        marks += [
            text(16, y + height / 2 + 4, name, size=13),
            text(150, y + height / 2 + 4, ours, "end", colour=MUTED),
        ]
        for index, (key, value) in enumerate(group.items()):
            end, top = place(value), y + index * BAR
            marks.append(box(min(end, level), top, max(abs(end - level), 1.5), BAR - 2, COLOURS[key]))
            label = f"{ratio(value)} {SYSTEMS[key].title}"
            marks.append(text(max(end, level) + 5, top + BAR - 4, label, size=10))
        y += height + GAP
    frame = [
        box(0, 0, WIDTH, y + 30, "#fff"),
        text(16, 26, "Each peer's time over Weft's", size=16),
        text(16, 45, hardware(run), colour=MUTED),
        text(150, TOP - 12, "Weft's step", "end", colour=MUTED),
        text(level - 6, TOP - 12, "peer faster", "end", 11, MUTED),
        text(level + 6, TOP - 12, "Weft faster", size=11, colour=MUTED),
    ]
    for power in range(low, high + 1):
        x, label = place(2**power), f"{2**power}x" if power >= 0 else f"1/{2**-power}"
        frame += [
            box(x - 0.5, TOP - 6, 1, y - TOP, RULE if power else INK),
            text(x, y + 10, label, "middle", 11, MUTED),
        ]
    size = f'width="{WIDTH}" height="{y + 30}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">'
    return "\n".join([head, *frame, *marks, "</svg>\n"])
