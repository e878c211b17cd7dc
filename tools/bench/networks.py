"""The models of the comparison, with random weights, which time as trained ones do."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import applications, layers

from ..op_cases.case import to_value
from .race import Workload


def _perceptron(x: Any) -> Any:
    for _ in range(3):
        x = layers.Dense(128, "tanh")(x)
    return layers.Dense(8)(x)


def _recurrent(x: Any) -> Any:
    return layers.Dense(10)(layers.GRU(128)(layers.LSTM(128, return_sequences=True)(x)))


def _u_net(x: Any, width: int = 16) -> Any:
    def twice(x: Any) -> Any:
        return layers.Conv2D(width, 3, 1, "same", activation="relu")(
            layers.Conv2D(width, 3, 1, "same", activation="relu")(x)
        )

    x = twice(x)
    if width == 128:
        return x
    inner = layers.Conv2DTranspose(width, 2, 2)(_u_net(layers.MaxPool2D()(x), 2 * width))
    return twice(layers.Concatenate()([inner, x]))


def _vision_transformer(x: Any) -> Any:
    def gelu(x: Any) -> Any:
        return keras.activations.gelu(x, approximate=True)

    x = layers.Reshape((196, 192))(layers.Conv2D(192, 16, 16)(x))
    for _ in range(6):
        normal = layers.LayerNormalization()(x)
        x += layers.MultiHeadAttention(3, 64)(normal, normal)
        x += layers.Dense(192)(layers.Dense(768, gelu)(layers.LayerNormalization()(x)))
    return layers.GlobalAveragePooling1D()(x)


def _dilated(x: Any) -> Any:
    x = layers.Conv1D(64, 5, 1, "same", activation="relu")(x)
    for rate in (1, 2, 4, 8):
        x += layers.Conv1D(64, 3, 1, "causal", dilation_rate=rate, activation="relu")(x)
    return x


def _stock(make: Any) -> Callable[[Any], Any]:
    return lambda x: make(weights=None, classifier_activation=None)(x)


PHOTO = (1, 224, 224, 3)
NETWORKS: dict[str, tuple[Callable[[Any], Any], tuple[int, ...]]] = {
    "perceptron_1": (_perceptron, (1, 32)),
    "perceptron_4096": (_perceptron, (4096, 32)),
    "recurrent": (_recurrent, (1, 100, 40)),
    "dilated_1d": (_dilated, (1, 2000, 16)),
    "u_net": (_u_net, (1, 256, 256, 3)),
    "vision_transformer": (_vision_transformer, PHOTO),
    "mobilenet_v2": (_stock(applications.MobileNetV2), PHOTO),
    "efficientnet_b0": (_stock(applications.EfficientNetB0), PHOTO),
    "resnet50": (_stock(applications.ResNet50), PHOTO),
    "densenet121": (_stock(applications.DenseNet121), PHOTO),
}


def workload(name: str, folder: Path) -> Workload:
    """Exports the model into a folder, unless it is there already."""
    build, shape = NETWORKS[name]
    data = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    saved, onnx = folder / name, folder / f"{name}.onnx"
    if not onnx.exists():
        keras.utils.set_random_seed(0)
        x = keras.Input(shape[1:], name="x")
        keras.Model(x, build(x)).export(saved, verbose=False)
        convert = [sys.executable, "-m", "tf2onnx.convert", "--saved-model", str(saved), "--output", str(onnx)]
        subprocess.run([*convert, "--opset", "18"], check=True, capture_output=True)
    return Workload(saved, {"serving_default_x:0": to_value(data)}, "StatefulPartitionedCall_1:0", onnx=onnx)
