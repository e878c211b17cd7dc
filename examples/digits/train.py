"""Trains the demo's model, and writes it and the held-out digits beside this script.

Needs TensorFlow and scikit-learn. The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by
E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, 1998, CC BY 4.0).
"""

from pathlib import Path

import keras
import tensorflow as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

HERE = Path(__file__).resolve().parent
HELD_OUT = 360


def network() -> keras.Model:
    layers = keras.layers
    return keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            layers.Rescaling(1 / 16),
            layers.Conv2D(16, 3, padding="same", activation="relu"),
            layers.Conv2D(32, 3, padding="same", activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(10, activation="softmax"),
        ]
    )


def main() -> None:
    keras.utils.set_random_seed(1)
    digits = load_digits()
    images, held_images, labels, held_labels = train_test_split(
        digits.images[..., None], digits.target, test_size=HELD_OUT, stratify=digits.target, random_state=1
    )
    model = network()
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(images, labels, epochs=20, verbose=0)
    print(f"held-out accuracy: {model.evaluate(held_images, held_labels, verbose=0)[1]:.4f}")

    archive = keras.export.ExportArchive()
    archive.add_endpoint("serving_default", model.call, [tf.TensorSpec([None, 8, 8, 1], name="images")])
    archive.write_out(str(HERE / "model"), verbose=False)

    # A digit to a line: its label, then its 64 pixels, row by row, from 0 (blank) to 16.
    rows = [[label, *image.ravel()] for label, image in zip(held_labels, held_images, strict=True)]
    (HERE / "held_out.txt").write_text("".join(" ".join(str(int(n)) for n in row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
