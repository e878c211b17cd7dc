"""Runs the comparisons, and prints them as Markdown tables."""

from pathlib import Path
from statistics import geometric_mean

from . import networks
from . import ops as op_table
from .chart import draw
from .race import Field


def _row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def models(library: Path, names: list[str], threads: int, folder: Path, chart: Path | None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    workloads = {name: networks.workload(name, folder) for name in names or networks.NETWORKS}
    field, gains = Field(library, threads), {}
    _row("Model", "Ferroflow, ms", "TensorFlow, ms", "ONNX Runtime, ms", "Against TensorFlow", "Against ONNX Runtime")
    _row("---", *["---:"] * 5)
    for name, work in workloads.items():
        times = field.time(work, 0.25)
        gains[name] = (times["tf"] / times["ours"], times["ort"] / times["ours"])
        milliseconds = [f"{times[racer] * 1e3:.3g}" for racer in ("ours", "tf", "ort")]
        _row(name, *milliseconds, *[f"{gain:.2f}×" for gain in gains[name]])
    _row(
        "Geometric mean",
        "",
        "",
        "",
        *[f"{geometric_mean(column):.2f}×" for column in zip(*gains.values(), strict=True)],
    )
    if chart:
        chart.write_text(draw(gains, threads))


def ops(library: Path, names: list[str], threads: int) -> None:
    field, gains = Field(library, threads), {}
    _row("Op", "Ferroflow, µs", "Against TensorFlow", "At 10× the size, µs", "Against TensorFlow")
    _row("---", *["---:"] * 4)
    for name in names or op_table.OPS:
        cells = []
        for factor in (1, 10):
            times = field.time(op_table.workload(name, factor), 0.02)
            gains[name, factor] = times["tf"] / times["ours"]
            cells += [f"{times['ours'] * 1e6:.0f}", f"{gains[name, factor]:.2f}×"]
        _row(name, *cells)
    (name, factor), worst = min(gains.items(), key=lambda item: item[1])
    print(f"\nGeometric mean {geometric_mean(gains.values()):.2f}×; worst {worst:.2f}× ({name}, {factor}× the size)")
