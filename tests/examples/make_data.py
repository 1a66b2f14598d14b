"""Writes the small local data sets of test_training.py. Runs in the environment that `prepare` makes.

The images are real: scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, 1998), scaled up from 8x8 pixels. The reviews are model-written.
"""

import csv
import itertools
import random
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits
from transformers import AutoTokenizer, DistilBertConfig, DistilBertModel

SUBJECTS = ("The film", "The acting", "The plot", "The music", "The ending", "The script")
# The test set has none of the training set's adjectives, so only a pretrained model can do well on it.
ADJECTIVES = {
    "train": {
        "good": ("wonderful", "superb", "brilliant", "delightful", "excellent", "lovely", "fantastic", "great"),
        "bad": ("dreadful", "awful", "boring", "terrible", "clumsy", "dull", "poor", "pathetic"),
    },
    "test": {
        "good": ("magnificent", "charming", "terrific", "beautiful"),
        "bad": ("horrible", "tedious", "lousy", "weak"),
    },
}


def write_digits(folder: Path, classes: int, each: int | None = None) -> None:
    """Every fourth image of a digit is held out."""
    digits = load_digits()
    for digit in range(classes):
        for index, pixels in enumerate(digits.images[digits.target == digit][:each]):
            path = folder / ("train" if index % 4 else "test") / str(digit) / f"{index}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            image = Image.fromarray((pixels * 255 / 16).astype(np.uint8))
            image.resize((28, 28), Image.Resampling.BILINEAR).save(path)


def write_reviews(folder: Path) -> None:
    folder.mkdir()
    for split, words_by_label in ADJECTIVES.items():
        rows = [
            (f"{subject} was {word}.", label)
            for label, words in words_by_label.items()
            for subject, word in itertools.product(SUBJECTS, words)
        ]
        random.Random(0).shuffle(rows)
        with (folder / f"{split}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *rows])


def write_tiny_model(folder: Path) -> None:
    """Untrained, for tests that move checkpoints about: the real model's are 800 MB each."""
    AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased").save_pretrained(folder)
    # With no dropout a resumed run repeats the first exactly, though later nodes' random states are not sent back.
    no_dropout = {"dropout": 0.0, "attention_dropout": 0.0, "seq_classif_dropout": 0.0}
    DistilBertModel(DistilBertConfig(dim=16, hidden_dim=32, n_heads=2, n_layers=1, **no_dropout)).save_pretrained(
        folder
    )


if __name__ == "__main__":
    root = Path(sys.argv[1])
    write_digits(root / "mnist", classes=10)
    write_digits(root / "image-classification", classes=3, each=12)
    write_reviews(root / "text-classification")
    write_tiny_model(root / "tiny-model")
