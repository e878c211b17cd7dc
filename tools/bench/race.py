"""Runs one workload on several runtimes, each in its own process, in turns so that noise meets them alike."""

import ctypes
import importlib.util
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from ..op_cases.library import Api, Output, Session, c_array
from ..op_cases.script import Step, Value

ROUNDS = 5


@dataclass
class Workload:
    """A GraphDef or the folder of a SavedModel, and one run of it."""

    source: bytes | Path
    feeds: dict[str, Value]
    fetch: str
    """A float tensor, whose values the runtimes must agree on."""
    target: str | None = None
    """What is timed, where that is not the fetch."""
    onnx: Path | None = None


def _checked(api: Api, result: Any) -> Any:
    if api.GetCode(api.status):
        raise RuntimeError(api.message())
    return result


def _open(api: Api, source: bytes | Path) -> Session:
    graph, options = api.NewGraph(), api.session_options
    if isinstance(source, Path):
        tags = c_array(ctypes.c_char_p, [b"serve"])
        session = api.LoadSessionFromSavedModel(options, None, bytes(source), tags, 1, graph, None, api.status)
    else:
        buffer = api.NewBufferFromString(source, len(source))
        _checked(api, api.GraphImportGraphDef(graph, buffer, api.import_options, api.status))
        session = api.NewSession(graph, options, api.status)
    return Session(api, graph, _checked(api, session))


def _on_c_api(api: Api, work: Workload) -> tuple[Any, Callable[[], object], Callable[[], object]]:
    """The first result, a run to time, and what frees the session."""
    session = _open(api, work.source)
    first = _checked(api, session.run(Step(work.feeds, [work.fetch], []), {}))
    inputs = c_array(Output, [session.output(name) for name in work.feeds])
    tensors = c_array(ctypes.c_void_p, [api.new_tensor(value) for value in work.feeds.values()])
    fetches = c_array(Output, [] if work.target else [session.output(work.fetch)])
    targets = c_array(ctypes.c_void_p, [session.output(f"{work.target}:0").operation] if work.target else [])
    results = c_array(ctypes.c_void_p, [None])
    arguments = (inputs, tensors, len(inputs), fetches, results, len(fetches), targets, len(targets), None)

    def run() -> None:
        api.SessionRun(session.session, None, *arguments, api.status)
        api.DeleteTensor(results[0])

    def close() -> None:
        _checked(api, None)
        api.DeleteSession(session.session, api.status)
        api.DeleteGraph(session.graph)
        for tensor in tensors:
            api.DeleteTensor(tensor)

    return np.frombuffer(first.outputs[0].data, np.float32), run, close


def _on_onnx_runtime(threads: int, work: Workload) -> tuple[Any, Callable[[], object], Callable[[], object]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(work.onnx, options)
    (value,) = work.feeds.values()
    feeds = {session.get_inputs()[0].name: np.frombuffer(value.data, np.float32).reshape(value.shape)}
    return session.run(None, feeds)[0].ravel(), lambda: session.run(None, feeds), lambda: None


def _race(library: Path | None, one_dnn: bool, threads: int, pipe: Connection) -> None:
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1" if one_dnn else "0"
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    api = Api(library) if library else None
    if api:
        config = bytes([0x10, threads, 0x28, threads])  # A ConfigProto with both thread counts.
        api.SetConfig(api.session_options, config, len(config), api.status)
    while work := pipe.recv():
        first, run, close = _on_c_api(api, work) if api else _on_onnx_runtime(threads, work)
        pipe.send(first)
        while seconds := pipe.recv():
            marks = [time.perf_counter()]
            while len(marks) < 4 or marks[-1] - marks[0] < seconds:
                run()
                marks.append(time.perf_counter())
            time.sleep(seconds / 5)  # Workers that spin would slow the next racer.
            pipe.send(statistics.median(np.diff(marks)))
        close()


class Field:
    """The racers: `ours`, `tf` and `tf_onednn`, and `ort` for workloads that have an ONNX form."""

    def __init__(self, library: Path, threads: int) -> None:
        wheel = importlib.util.find_spec("tensorflow")
        assert wheel and wheel.origin, "TensorFlow is not installed"
        reference = Path(wheel.origin).with_name("libtensorflow_cc.so.2")
        context, self._pipes = multiprocessing.get_context("spawn"), {}
        for name, path in {"ours": library.resolve(), "tf": reference, "tf_onednn": reference, "ort": None}.items():
            self._pipes[name], theirs = context.Pipe()
            context.Process(target=_race, args=(path, name == "tf_onednn", threads, theirs), daemon=True).start()
            theirs.close()

    def time(self, work: Workload, seconds: float) -> dict[str, float]:
        """The best round's median for `ours`, for `tf` in its better setting, and for `ort` where it runs."""
        pipes = {name: pipe for name, pipe in self._pipes.items() if name != "ort" or work.onnx}

        def ask(question: object) -> dict[str, Any]:
            answers = {}
            for name, pipe in pipes.items():
                pipe.send(question)
                answers[name] = pipe.recv()
            return answers

        results = ask(work)
        scale = np.abs(results["tf"]).max(initial=0)
        np.testing.assert_allclose(results["ours"], results["tf"], rtol=1e-3, atol=1e-3 * scale)
        rounds = [ask(seconds) for _ in range(ROUNDS)]
        for pipe in pipes.values():
            pipe.send(0)
        best = {name: min(times[name] for times in rounds) for name in pipes}
        best["tf"] = min(best["tf"], best.pop("tf_onednn"))
        return best
