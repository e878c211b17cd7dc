"""Clusters of real processes on loopback, for the tests that have Python TensorFlow as their client.

The environment is that of harness/cluster.h.
"""

import itertools
import os
import signal
import socket
import subprocess
from typing import Any

import tensorflow as tf

# The client of an eager cluster runs a stock server, which listens on every interface.
with open("/proc/self/net/route") as routes:
    assert len(routes.readlines()) <= 1, "run these tests under `isolate`"

# Below the range that outgoing connections use, so that a port stays free while its task is down.
PORTS = itertools.count(10000)


def free_address() -> str:
    while True:
        port = next(PORTS)
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) != 0:
                return f"127.0.0.1:{port}"


class Cluster:
    """`Cluster(ps="o", worker="os")` has one parameter server of ours, one worker of ours and one stock worker."""

    def __init__(self, **jobs: str) -> None:
        self.kinds = jobs
        self.addresses = {job: [free_address() for _ in kinds] for job, kinds in jobs.items()}
        self.spec: Any = tf.train.ClusterSpec(self.addresses)
        tasks = [(job, index) for job, kinds in jobs.items() for index in range(len(kinds))]
        self.processes = {task: self.spawn(*task) for task in tasks}
        for task in tasks:
            self.wait_until_ready(*task)

    def spawn(self, job: str, index: int) -> subprocess.Popen[bytes]:
        definition = tf.train.ServerDef(
            cluster=self.spec.as_cluster_def(), job_name=job, task_index=index, protocol="grpc"
        )
        library = os.environ["TEST_STOCK" if self.kinds[job][index] == "s" else "TEST_OURS"]
        command = [os.environ["TEST_TASK"], library, definition.SerializeToString().hex()]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def wait_until_ready(self, job: str, index: int) -> None:
        output = self.processes[job, index].stdout
        assert output and output.readline() == b"ready\n", f"task {index} of {job} did not start"

    def target(self, job: str, index: int) -> str:
        return f"grpc://{self.addresses[job][index]}"

    def start(self, job: str, index: int) -> None:
        """Starts a killed task again, on the same address."""
        self.processes[job, index] = self.spawn(job, index)
        self.wait_until_ready(job, index)

    def kill(self, job: str, index: int) -> None:
        with self.processes.pop((job, index)) as process:
            process.kill()
        assert process.returncode == -signal.SIGKILL, f"task {index} of {job} crashed"

    def close(self) -> None:
        for task in list(self.processes):
            self.kill(*task)
