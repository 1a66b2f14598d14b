"""Fine-tunes a text classifier: DistilBERT on IMDB, BERT on emotion, XLM-RoBERTa on MASSIVE, or your own choice."""

import argparse
from functools import partial

import torch
from finetuning import Rows, finetune, load_splits, parse_options, training_arguments
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PreTrainedTokenizerBase

PRESETS: dict[str, dict[str, object]] = {
    "imdb": {"model": "distilbert/distilbert-base-uncased", "dataset": "stanfordnlp/imdb", "max_length": 512},
    "emotion": {"model": "google-bert/bert-base-uncased", "dataset": "dair-ai/emotion", "max_length": 128},
    # AmazonScience/massive is a loading script, which datasets 4 no longer runs.
    "massive": {
        "model": "FacebookAI/xlm-roberta-base",
        "dataset": "mteb/amazon_massive_scenario",
        "subset": ["en"],
        "max_length": 64,
    },
}


def collate(options: argparse.Namespace, tokenizer: PreTrainedTokenizerBase, rows: Rows) -> dict[str, torch.Tensor]:
    texts = [row[options.text_column] or "" for row in rows]
    # One length for all batches, since Gaudi compiles anew for each shape.
    tokens = tokenizer(texts, padding="max_length", truncation=True, max_length=options.max_length, return_tensors="pt")
    return {**tokens, "labels": torch.tensor([row[options.label_column] for row in rows])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text-column", default="text", help="(default: %(default)s)")
    parser.add_argument("--max-length", type=int, help="tokens to which each text is cut or padded")
    options = parse_options(parser, PRESETS)
    arguments = training_arguments(options)

    train, test, classes = load_splits(options)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForSequenceClassification.from_pretrained(
        options.model,
        id2label=dict(enumerate(classes)),
        label2id={name: index for index, name in enumerate(classes)},
        ignore_mismatched_sizes=True,
    )
    batch = partial(collate, options, tokenizer)
    finetune(options, arguments, model=model, processor=tokenizer, collate=batch, train=train, test=test)


if __name__ == "__main__":
    main()
