"""Python's sessions on graphs that span two tasks, with our master and a stock one, and our workers and stock ones."""

import os
import random
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf
from tasks import Cluster
from tensorflow.core.protobuf.config_pb2 import CallableOptions

v1 = tf.compat.v1
# The master's task, and the other one.
PAIRINGS = [(("ours", 0), ("ours", 1)), (("ours", 0), ("stock", 0)), (("stock", 0), ("ours", 1))]


@contextmanager
def control_flow_v1() -> Iterator[None]:
    v1.disable_control_flow_v2()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def in_each_pairing(test: Callable[[Any, Any, str, str], None]) -> Callable[[Any], None]:
    """Gives a test a session on an empty graph, the master's device and the other task's."""

    def run(self: Any) -> None:
        for master, other in PAIRINGS:
            here, there = (f"/job:{job}/task:{index}" for job, index in (master, other))
            config = v1.ConfigProto(
                isolate_session_state=True, allow_soft_placement=True, operation_timeout_in_ms=60_000
            )
            with (
                self.subTest(master=here, other=there),
                tf.Graph().as_default(),
                v1.Session(self.cluster.target(*master), config=config) as session,
            ):
                test(self, session, here, there)

    return run


def on(device: str, make: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with tf.device(device):
        return make(*arguments, **options)


class Sessions(unittest.TestCase):
    cluster: Cluster

    @classmethod
    def setUpClass(cls) -> None:
        cls.cluster = Cluster(ours="oo", stock="s")
        cls.addClassCleanup(cls.cluster.close)

    def check_conditions(self, session: Any, here: str, there: str) -> None:
        count, x = on(there, tf.Variable, 0), v1.placeholder(tf.int32, [])

        def counted() -> Any:
            with tf.control_dependencies([count.assign_add(1)]):
                return on(there, tf.multiply, x, 10)

        with tf.device(here):
            y = tf.cond(x > 0, counted, lambda: tf.cond(x < -5, lambda: on(there, tf.square, x), lambda: -x))
            z = tf.switch_case(x, [lambda: x + 100, counted, lambda: on(there, tf.negative, x)])
        session.run(count.initializer)
        self.assertEqual([session.run(y, {x: value}) for value in (3, -2, -6, 1)], [30, 2, 36, 10])
        self.assertEqual([session.run(z, {x: value}) for value in (0, 1, 2, 9, -4)], [100, 10, -2, -9, 4])
        self.assertEqual(session.run(count), 3)

    def check_loops(self, session: Any, here: str, there: str) -> None:
        total, weight = on(there, tf.Variable, 0), on(there, tf.Variable, 1.5)
        n = v1.placeholder(tf.int32, [])

        def inner(j: Any, value: Any) -> Any:
            with tf.control_dependencies([total.assign_add(1)]):
                return j + 1, on(there, tf.add, value, j)

        def outer(i: Any, value: Any) -> Any:
            return i + 1, tf.while_loop(lambda j, _: j < i, inner, (0, value))[1]

        def multiply(i: Any, value: Any) -> Any:
            return i + 1, on(there, tf.multiply, value, weight)

        with tf.device(here):
            nested = tf.while_loop(lambda i, _: i < n, outer, (0, 0))[1]
            power = tf.while_loop(lambda i, _: i < n, multiply, (0, 1.0))[1]
            guarded = tf.cond(n > 2, lambda: tf.while_loop(lambda i, _: i < n, multiply, (0, 2.0))[1], lambda: -1.0)
        (slope,) = tf.gradients(power, weight)
        session.run([total.initializer, weight.initializer])
        self.assertEqual([session.run(nested, {n: count}) for count in (5, 0)], [10, 0])
        self.assertEqual(session.run(total), 10)
        self.assertEqual(session.run([power, slope], {n: 3}), [1.5**3, 3 * 1.5**2])
        self.assertEqual([session.run(guarded, {n: count}) for count in (1, 3)], [-1, 2 * 1.5**3])

    @in_each_pairing
    def test_conditions(self, session: Any, here: str, there: str) -> None:
        self.check_conditions(session, here, there)
        with control_flow_v1():
            self.check_conditions(session, here, there)

    @in_each_pairing
    def test_loops(self, session: Any, here: str, there: str) -> None:
        self.check_loops(session, here, there)
        with control_flow_v1():
            self.check_loops(session, here, there)

    @in_each_pairing
    def test_function_with_variables_on_both_tasks(self, session: Any, here: str, there: str) -> None:
        near, far = on(here, tf.Variable, 2.0), on(there, tf.Variable, 3.0)
        swap = tf.function(lambda: [near.assign_add(far), far.assign(near * 2)], autograph=False)
        results = on(here, tf.function(lambda x: tf.add_n(swap()) + on(there, tf.square, x), autograph=False), 4.0)
        session.run([near.initializer, far.initializer])
        self.assertEqual([session.run(results), session.run(results)], [31, 61])

    @in_each_pairing
    def test_training_and_checkpoints(self, session: Any, here: str, there: str) -> None:
        inputs = np.random.default_rng(0).normal(size=(32, 3)).astype(np.float32)
        with tf.device(here):
            kernel = on(there, v1.Variable, tf.zeros([3, 1]), use_resource=False)
            bias = on(there, tf.Variable, [0.0])
            x = v1.placeholder(tf.float32, [None, 3])
            loss = tf.reduce_mean(tf.square(tf.nn.bias_add(x @ kernel, bias) - (x @ [[1.0], [-2.0], [3.0]] + 4)))
            train = v1.train.MomentumOptimizer(0.2, 0.3).minimize(loss)
        start, saver = v1.global_variables_initializer(), v1.train.Saver(sharded=True)
        session.run(start)
        for _ in range(40):
            session.run(train, {x: inputs})
        path = saver.save(session, os.path.join(os.environ["TEST_TMPDIR"], "model"), write_meta_graph=False)
        session.run(start)
        saver.restore(session, path)
        np.testing.assert_allclose(np.append(*session.run([kernel, bias])), [1, -2, 3, 4], atol=1e-2)

    @in_each_pairing
    def test_values_of_every_kind_cross(self, session: Any, here: str, there: str) -> None:
        kinds = [np.float16, np.float64, np.complex64, np.int8, np.uint64, np.bool_]
        values: list[Any] = [np.arange(6).reshape(2, 3).astype(kind) for kind in kinds]
        values += [
            np.array([b"", b"a\0b", b"x" * 70_000], object),
            np.zeros((0, 2)),
            np.arange(1 << 20, dtype=np.int32),
        ]
        feeds = [on(here, v1.placeholder, tf.as_dtype(value.dtype)) for value in values]
        returned = [on(here, tf.reverse, on(there, tf.reverse, feed, [0]), [0]) for feed in feeds]
        for value, result in zip(values, session.run(returned, dict(zip(feeds, values, strict=True))), strict=True):
            np.testing.assert_array_equal(result, value, strict=True)
        x = v1.placeholder(tf.float32, [2])
        array = on(there, lambda: tf.TensorArray(tf.float32, 3, element_shape=[2]).write(2, x))
        flow = on(here, tf.raw_ops.TensorListPushBack, input_handle=array.flow, tensor=-x)
        stacked = on(there, tf.raw_ops.TensorListStack, input_handle=flow, element_shape=[2], element_dtype=tf.float32)
        self.assertEqual(session.run(stacked, {x: [1, 2]}).tolist(), [[0, 0], [0, 0], [1, 2], [-1, -2]])

    @in_each_pairing
    def test_state_lasts_across_kinds_of_steps(self, session: Any, here: str, there: str) -> None:
        with tf.device(there):
            numbers = v1.data.make_initializable_iterator(tf.data.Dataset.range(3).map(tf.square))
            number, noise = numbers.get_next(), tf.random.uniform([], seed=1)
        session.run(numbers.initializer)
        first, second = session.run([number, noise]), session.run(on(here, tf.identity_n, [number, noise]))
        self.assertEqual([first[0], second[0], session.run(number)], [0, 1, 4])
        self.assertNotEqual(first[1], second[1])
        self.assertRaises(tf.errors.OutOfRangeError, session.run, number)

    @in_each_pairing
    def test_partial_runs_and_callables(self, session: Any, here: str, there: str) -> None:
        a, b = v1.placeholder(tf.int32, [], "a"), v1.placeholder(tf.int32, [], "b")
        square = on(there, tf.square, a)
        total = on(here, tf.add, square, b)
        handle = session.partial_run_setup([square, total], [a, b])
        self.assertEqual(session.partial_run(handle, square, {a: 3}), 9)
        self.assertEqual(session.partial_run(handle, total, {b: 1}), 10)
        call = session._make_callable_from_options(CallableOptions(feed=["a:0", "b:0"], fetch=[total.name]))
        self.assertEqual(call(np.array(5, np.int32), np.array(2, np.int32)), [27])
        del call

    @in_each_pairing
    def test_errors_keep_their_code_and_message(self, session: Any, here: str, there: str) -> None:
        x = v1.placeholder(tf.float32, [], "x")
        y = on(here, tf.negative, on(there, tf.debugging.check_numerics, x, "100% \N{SNOWMAN}"))
        self.assertRaisesRegex(tf.errors.InvalidArgumentError, "100% \N{SNOWMAN}", session.run, y, {x: np.nan})
        self.assertRaisesRegex(tf.errors.InvalidArgumentError, "must feed", session.run, y)
        self.assertEqual(session.run(y, {x: 2}), -2)

    def check_scattered(self, use_resource: bool, share: float) -> None:
        with tf.Graph().as_default() as graph:
            x, weight = v1.placeholder(tf.float32, [2], "x"), v1.Variable([1.0, 2.0], use_resource=use_resource)

            def body(i: Any, value: Any, array: Any) -> Any:
                def halve() -> Any:
                    return tf.while_loop(lambda j, _: j < i, lambda j, part: (j + 1, part / 2 + x), (0, value))[1]

                result = tf.cond(tf.equal(i % 2, 0), lambda: tf.tanh(value * weight), halve)
                return i + 1, result, array.write(i, result)

            y = tf.while_loop(lambda i, *_: i < 4, body, (0, x, tf.TensorArray(tf.float32, 4)))[2].stack()
            fetches = [tensor.name for tensor in [y, *tf.gradients(y, [weight, x])]]
        definition, chance = graph.as_graph_def(), random.Random(0)
        inner = [node for function in definition.library.function for node in function.node_def]
        for node in [*definition.node, *inner]:
            if chance.random() < share:
                node.device = chance.choice(["/job:ours/task:0", "/job:ours/task:1", "/job:stock"])
        with tf.Graph().as_default() as scattered:
            tf.import_graph_def(definition, name="")
        results = []
        config = v1.ConfigProto(allow_soft_placement=True, isolate_session_state=True)
        for target, own_graph in (("", graph), (self.cluster.target("ours", 0), scattered)):
            with v1.Session(target, own_graph, config) as session:
                session.run(weight.initializer.name)
                results.append(np.concatenate(session.run(fetches, {"x:0": [0.1, 0.2]}), axis=None))
        np.testing.assert_allclose(results[1], results[0], atol=1e-5)

    def test_a_graph_scattered_at_random_gives_the_local_result(self) -> None:
        self.check_scattered(use_resource=True, share=0.15)
        with control_flow_v1():
            self.check_scattered(use_resource=False, share=0.9)

    def test_placement_follows_resources_and_may_be_soft(self) -> None:
        with tf.Graph().as_default():
            variable = on("/job:ours/task:1", tf.Variable, 1.0)
            with v1.colocate_with(variable):
                beside = tf.identity(2.0, "beside")
            y = on("/job:stock/device:GPU:0", tf.add, on("/job:stock", variable.assign_add, 1.0), beside, "y")
            with v1.Session(self.cluster.target("ours", 0)) as session:
                self.assertRaisesRegex(tf.errors.InvalidArgumentError, "GPU", session.run, y)
            with v1.Session(
                self.cluster.target("ours", 0), config=v1.ConfigProto(allow_soft_placement=True)
            ) as session:
                session.run(variable.initializer)
                metadata, options = v1.RunMetadata(), v1.RunOptions(output_partition_graphs=True)
                self.assertEqual(session.run(y, options=options, run_metadata=metadata), 4)
        devices = {node.name: node.device for graph in metadata.partition_graphs for node in graph.node}
        self.assertEqual(devices["y"], "/job:stock/replica:0/task:0/device:CPU:0")
        for name in ("beside", "AssignAddVariableOp"):
            self.assertEqual(devices[name], "/job:ours/replica:0/task:1/device:CPU:0")

    def test_a_session_brings_its_own_cluster(self) -> None:
        for master, other in PAIRINGS:
            spec = tf.train.ClusterSpec({"fresh": [self.cluster.addresses[job][i] for job, i in (master, other)]})
            config = v1.ConfigProto(cluster_def=spec.as_cluster_def())
            with tf.Graph().as_default(), v1.Session(self.cluster.target(*master), config=config) as session:
                x = v1.placeholder(tf.int32, [])
                y = on("/job:fresh/task:0", tf.negative, on("/job:fresh/task:1", tf.square, x))
                self.assertEqual(session.run(y, {x: 4}), -16)

    def test_device_filters_hide_tasks(self) -> None:
        config = v1.ConfigProto(device_filters=["/job:stock"])
        with tf.Graph().as_default(), v1.Session(self.cluster.target("ours", 1), config=config) as session:
            tasks = {device.name.partition("/device")[0] for device in session.list_devices()}
        self.assertEqual(tasks, {"/job:ours/replica:0/task:1", "/job:stock/replica:0/task:0"})
