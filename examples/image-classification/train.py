"""Fine-tunes an image classifier: ViT or Swin on Food-101, or your own choice."""

import argparse
from functools import partial

import torch
from finetuning import Rows, finetune, load_splits, parse_options, training_arguments
from transformers import AutoImageProcessor, AutoModelForImageClassification, BaseImageProcessor

PRESETS: dict[str, dict[str, object]] = {
    "vit": {"model": "google/vit-base-patch16-224", "dataset": "ethz/food101"},
    "swin": {"model": "microsoft/swin-base-patch4-window7-224-in22k", "dataset": "ethz/food101"},
}


def collate(options: argparse.Namespace, processor: BaseImageProcessor, rows: Rows) -> dict[str, torch.Tensor]:
    pixels = processor([row[options.image_column].convert("RGB") for row in rows], return_tensors="pt")
    return {**pixels, "labels": torch.tensor([row[options.label_column] for row in rows])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image-column", default="image", help="(default: %(default)s)")
    options = parse_options(parser, PRESETS)
    arguments = training_arguments(options)

    train, test, classes = load_splits(options)
    processor = AutoImageProcessor.from_pretrained(options.model)
    model = AutoModelForImageClassification.from_pretrained(
        options.model,
        id2label=dict(enumerate(classes)),
        label2id={name: index for index, name in enumerate(classes)},
        ignore_mismatched_sizes=True,  # The pretrained head has other classes.
    )
    batch = partial(collate, options, processor)
    finetune(options, arguments, model=model, processor=processor, collate=batch, train=train, test=test)


if __name__ == "__main__":
    main()
