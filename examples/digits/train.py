"""Trains a small neural network to read handwritten digits.

The data ships with scikit-learn: 1,797 images of 8x8 pixels from "Optical Recognition of Handwritten Digits" by
E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, 1998).
"""

import argparse
import json
from pathlib import Path

import joblib
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

SEED = 0
BRIGHTEST_PIXEL = 16


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a classifier of handwritten digits.")
    parser.add_argument("--epochs", type=int, default=20, help="passes over the training set (default: 20)")
    parser.add_argument("--learning-rate", type=float, default=0.005, help="Adam's step size (default: 0.005)")
    parser.add_argument("--hidden", type=int, default=128, help="units in the hidden layer (default: 128)")
    options = parser.parse_args()
    epochs: int = options.epochs
    if epochs < 1:
        parser.error("--epochs must be at least 1")

    images, labels = load_digits(return_X_y=True)
    train_images, test_images, train_labels, test_labels = train_test_split(
        images / BRIGHTEST_PIXEL, labels, test_size=0.25, stratify=labels, random_state=SEED
    )
    model = MLPClassifier((options.hidden,), batch_size=32, learning_rate_init=options.learning_rate, random_state=SEED)

    log = Path("metrics.jsonl")
    log.write_text("")
    for epoch in range(1, epochs + 1):
        model.partial_fit(train_images, train_labels, classes=range(10))
        accuracy = float(model.score(test_images, test_labels))
        print(f"epoch {epoch:2}/{epochs}  loss {model.loss_:.4f}  test accuracy {accuracy:.1%}")
        with log.open("a") as lines:
            print(json.dumps({"epoch": epoch, "loss": float(model.loss_), "test_accuracy": accuracy}), file=lines)

    joblib.dump(model, "model.joblib")
    metrics = {"epochs": epochs, "loss": float(model.loss_), "test_accuracy": accuracy}
    Path("metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
    print("saved model.joblib, metrics.json and metrics.jsonl")


if __name__ == "__main__":
    main()
