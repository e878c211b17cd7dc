"""Python TensorFlow as the eager client of our servers, and of a cluster of both kinds."""

import os
import tempfile
import unittest
from typing import Any

import numpy as np
import tensorflow as tf
from tasks import Cluster
from tensorflow.python.eager import context

PS, OURS, STOCK = "/job:ps/replica:0/task:0", "/job:worker/replica:0/task:0", "/job:worker/replica:0/task:1"
CLIENT = "/job:localhost/replica:0/task:0"


class Eager(unittest.TestCase):
    cluster: Cluster

    @classmethod
    def setUpClass(cls) -> None:
        # The stock worker then rewrites ops for oneDNN on any CPU, when it splits a function.
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
        cls.cluster = Cluster(ps="o", worker="os")
        del os.environ["TF_ENABLE_ONEDNN_OPTS"]
        cls.addClassCleanup(cls.cluster.close)
        tf.config.experimental_connect_to_cluster(cls.cluster.spec)

    def test_inputs_follow_their_op(self) -> None:
        value: Any = tf.constant([[1.0, 2.0], [3.0, 4.0]])
        expected = value.numpy()
        for task in [OURS, PS, STOCK, OURS, CLIENT]:
            with tf.device(task):
                value = tf.matmul(value, value, transpose_b=True) / 16
            expected = expected @ expected.T / 16
            self.assertEqual(value.device, task + "/device:CPU:0")
            self.assertEqual(value.shape, (2, 2))
        np.testing.assert_allclose(value, expected, rtol=1e-5)

    def test_each_kind_of_tensor_travels(self) -> None:
        large = np.arange(1 << 20, dtype=np.float32)
        for array in [large, np.array([b"a\0b", b""], object), np.array([True]), np.zeros((0, 3)), np.complex64(1j)]:
            value = tf.constant(array)
            for task in [OURS, STOCK, PS]:
                with tf.device(task):
                    value = tf.identity(value)
            np.testing.assert_array_equal(value.numpy(), array)
        with tf.device(STOCK):
            items = tf.raw_ops.TensorListFromTensor(tensor=[1, 2], element_shape=tf.zeros([0], tf.int32))
        with tf.device(OURS):
            items = tf.raw_ops.TensorListPushBack(input_handle=items, tensor=3)
        stacked = tf.raw_ops.TensorListStack(input_handle=items, element_shape=-1, element_dtype=tf.int32)
        self.assertEqual(stacked.numpy().tolist(), [1, 2, 3])

    def test_a_function_trains_from_any_task(self) -> None:
        x = np.random.default_rng(0).normal(size=(32, 3)).astype(np.float32)
        y = x @ np.array([[1], [-2], [3]], np.float32)
        for caller in [CLIENT, OURS, STOCK]:
            with tf.device(PS):
                weights = tf.Variable(tf.zeros([3, 1]))
            steps = tf.Variable(0)

            @tf.function
            def step(x: Any, y: Any, weights: Any = weights, steps: Any = steps) -> Any:
                with tf.device(OURS), tf.GradientTape() as tape:
                    loss = tf.reduce_mean(tf.square(tf.matmul(x, weights) - y))
                weights.assign_sub(0.3 * tape.gradient(loss, weights))
                steps.assign_add(1)
                return loss

            with tf.device(caller):
                losses = [float(step(x, y)) for _ in range(30)]
            self.assertLess(losses[-1], 1e-6, caller)
            np.testing.assert_allclose(weights.numpy().ravel(), [1, -2, 3], atol=1e-3)
            self.assertEqual(int(steps), 30)

    def test_branches_and_loops_span_tasks(self) -> None:
        with tf.device(PS):
            total = tf.Variable(0)

        @tf.function
        def collatz(n: Any) -> Any:
            total.assign(0)
            while n > 1:
                if n % 2 == 0:
                    with tf.device(OURS):
                        n = n // 2
                else:
                    with tf.device(STOCK):
                        n = 3 * n + 1
                total.assign_add(1)
            with tf.device(OURS):
                return tf.switch_case(total % 3, [lambda: total + 100, lambda: total + 200, lambda: total + 300])

        for caller in [CLIENT, OURS, STOCK]:
            with tf.device(caller):
                self.assertEqual([int(collatz(tf.constant(n))) for n in (1, 6, 7)], [100, 308, 216], caller)

    def test_results_stay_where_they_are_computed(self) -> None:
        tasks, own = [PS, STOCK, PS], tf.Variable(14)

        @tf.function
        def spread(x: Any) -> list[Any]:
            results = []
            for index, task in enumerate(tasks):
                with tf.device(task):
                    results.append(x + index + 1)
            return [*results, own.read_value()]

        with tf.device(OURS):
            results = spread(tf.constant(10))
        self.assertEqual([result.backing_device.removesuffix("/device:CPU:0") for result in results], [*tasks, OURS])
        self.assertEqual([int(result) for result in results], [11, 12, 13, 14])

    def test_the_ops_that_a_stock_task_fuses_give_the_same(self) -> None:
        random = np.random.default_rng(1)
        shapes = [(2, 6, 6, 4), (3, 3, 4, 4), (3, 3, 4, 1), (4,), (4, 4)]
        arguments = [tf.constant(random.normal(size=shape), tf.float32) for shape in shapes]

        def layers(images: Any, kernel: Any, depthwise: Any, bias: Any, matrix: Any) -> list[Any]:
            statistics = {"mean": bias, "variance": bias * bias + 1, "is_training": False}
            with tf.GradientTape() as tape:
                tape.watch([kernel, bias])
                x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(images, kernel, 1, "SAME"), bias))
                pooled = tf.nn.max_pool2d(x, 2, 2, "VALID")
            results = [pooled, *tape.gradient(pooled, [kernel, bias])]
            x = tf.nn.conv2d(tf.pad(images, [[0, 0], [1, 1], [1, 1], [0, 0]]), kernel, 2, "VALID")
            results.append(tf.nn.leaky_relu(tf.nn.bias_add(x, bias), 0.3))
            x = tf.nn.conv2d(images, kernel, 1, "VALID")
            results.append(tf.nn.elu(tf.compat.v1.nn.fused_batch_norm(x, bias, bias, **statistics)[0]))
            results.append(tf.nn.relu(tf.compat.v1.nn.fused_batch_norm(images, bias, bias, **statistics)[0]))
            x = tf.nn.depthwise_conv2d(images, depthwise, [1, 1, 1, 1], "SAME")
            results.append(tf.nn.avg_pool2d(tf.nn.relu6(tf.nn.bias_add(x, bias)), 2, 2, "SAME"))
            activations = [tf.tanh, tf.nn.gelu, lambda x: tf.nn.gelu(x, True), lambda x: x * tf.sigmoid(x)]
            activations += [lambda x: x * tf.tanh(tf.nn.softplus(x)), lambda x: tf.cos(tf.sqrt(tf.abs(x)))]
            for index, activation in enumerate(activations):
                results.append(activation(tf.nn.bias_add(tf.matmul(matrix + index, matrix), bias)))
            scores = tf.matmul(images, images, transpose_b=True) * 0.5
            return [*results, tf.nn.softmax(scores), tf.transpose(images, [0, 3, 1, 2])]

        @tf.function
        def on_ours(*arguments: Any) -> list[Any]:
            with tf.device(OURS):
                return layers(*arguments)

        expected = layers(*arguments)
        for caller in [CLIENT, STOCK]:
            with tf.device(caller):
                for actual, wanted in zip(on_ours(*arguments), expected, strict=True):
                    np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4)

    def test_datasets_and_checkpoints_work_on_a_task(self) -> None:
        with tf.device(OURS):
            squares = tf.data.Dataset.range(5).map(lambda x: x * x).batch(2)
            self.assertEqual([batch.numpy().tolist() for batch in squares], [[0, 1], [4, 9], [16]])
        with tf.device(PS):
            variable = tf.Variable([1.0, 2.0])
        checkpoint = tf.train.Checkpoint(variable=variable)
        with tempfile.TemporaryDirectory() as folder:
            path = checkpoint.save(folder + "/model")
            variable.assign([0.0, 0.0])
            checkpoint.restore(path).assert_consumed()
            self.assertEqual(variable.numpy().tolist(), [1, 2])

    def test_an_error_is_raised_and_then_forgotten(self) -> None:
        with tf.device(OURS):
            with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "division by zero"):
                (tf.constant(1) // tf.constant(0) + 1).numpy()
            context.async_clear_error()
            with context.execution_mode(context.ASYNC):
                self.assertEqual(int(tf.add_n([tf.constant(n) * 2 for n in range(10)])), 90)

    def test_a_restarted_task_comes_back_with_an_update(self) -> None:
        with tf.device(PS):
            kept = tf.Variable(5)
        with tf.device(OURS):
            lost = tf.Variable(6)
        self.assertEqual(int(lost), 6)
        self.cluster.kill("worker", 0)
        # An op would wait in the client until the task is back.
        self.assertFalse(context.check_alive(OURS))
        self.cluster.start("worker", 0)
        context.update_server_def(context.get_server_def())
        with self.assertRaises((tf.errors.InvalidArgumentError, tf.errors.AbortedError)):
            int(lost)
        context.async_clear_error()
        with tf.device(OURS):
            self.assertEqual(int(tf.function(lambda: kept + 1)()), 6)
