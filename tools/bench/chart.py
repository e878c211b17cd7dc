"""Draws the speed of each model, relative to TensorFlow's, as SVG bars."""

LEFT, TOP, WIDTH, BAR = 150, 50, 480, 11
COLOURS = {"Ferroflow": "#c8501e", "ONNX Runtime": "#5b84b1", "TensorFlow": "#9a9a9a"}


def draw(gains: dict[str, tuple[float, float]], threads: int) -> str:
    """`gains` has how many times as fast Ferroflow is as TensorFlow and as ONNX Runtime."""
    speeds = {name: (over_tf, over_tf / over_ort, 1.0) for name, (over_tf, over_ort) in gains.items()}
    unit, pitch = WIDTH / max(map(max, speeds.values())), BAR * (len(COLOURS) + 1)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 60}" height="{TOP + pitch * len(speeds)}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="16">Speed relative to TensorFlow on {threads} thread(s): longer is faster</text>',
    ]
    for column, (label, colour) in enumerate(COLOURS.items()):
        parts.append(f'<text x="{LEFT + 130 * column}" y="36" fill="{colour}">■ {label}</text>')
    for row, (name, bars) in enumerate(speeds.items()):
        top = TOP + pitch * row
        parts.append(f'<text x="{LEFT - 8}" y="{top + 2 * BAR}" text-anchor="end">{name}</text>')
        for line, (speed, colour) in enumerate(zip(bars, COLOURS.values(), strict=True)):
            y, length = top + BAR * line, round(speed * unit)
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{length}" height="{BAR - 1}" fill="{colour}"/>')
            parts.append(f'<text x="{LEFT + length + 4}" y="{y + BAR - 2}" font-size="10">{speed:.1f}</text>')
    return "\n".join([*parts, "</svg>\n"])
