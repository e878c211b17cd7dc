"""The command line."""

import argparse
import os
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.bench", description="Times a libtensorflow beside others.")
    parser.add_argument("subject", choices=["models", "ops"])
    parser.add_argument("library", type=Path, help="the libtensorflow.so to time")
    parser.add_argument("names", nargs="*", help="only these models or ops")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--work", type=Path, default=Path("target/bench"), help="where exported models are kept")
    parser.add_argument("--chart", type=Path, help="also draw the models' results, as SVG")
    args = parser.parse_intermixed_args()

    # The racers start as fresh processes that import this module, and must not load TensorFlow's Python side.
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    from . import report

    if args.subject == "models":
        report.models(args.library, args.names, args.threads, args.work, args.chart)
    else:
        report.ops(args.library, args.names, args.threads)


if __name__ == "__main__":
    main()
