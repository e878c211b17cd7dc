"""Ops that check values or report them."""

import numpy as np

from ..case import FLOATS, WIDTHS, Case, Family

family = Family()


@family.case()
def assertions(c: Case) -> None:
    data = [c.random(dtype, 2, 3) for dtype in WIDTHS]
    c.check("Assert", condition=True, data=data)
    c.fails("Assert", condition=np.array(False), data=data, summarize=4)


@family.case(op=["CheckNumerics", "CheckNumericsV2"], dtype=FLOATS)
def numerics(c: Case, op: str, dtype: str) -> None:
    x = c.random(dtype, 5)
    c.check(op, tensor=x, message="finite")
    for fault in (np.nan, np.inf, -np.inf):
        c.fails(op, tensor=np.append(x, np.array(fault, x.dtype)), message="faulty")


@family.case()
def printing(c: Case) -> None:
    c.check("Print", input=c.random("float32", 2), data=[c.random("int32", 2)], first_n=0)
    for text in ("one", "two"):
        c.check("PrintV2", input=text, output_stream="file://printed.txt", end=";")
    c.check("ReadFile", filename=c.feed(b"printed.txt"))


@family.case()
def timestamp(c: Case) -> None:
    c.run(c.op("Timestamp") > 1.6e9)
