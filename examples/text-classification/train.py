"""Fine-tunes a text classifier: DistilBERT on IMDB, BERT on emotion, XLM-RoBERTa on MASSIVE, or your own choice."""

import argparse

import torch
from datasets import ClassLabel, Dataset, DatasetDict, load_from_disk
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


def tokenised_splits(options: argparse.Namespace, tokenizer: PreTrainedTokenizerBase) -> DatasetDict:
    """The splits `train` and `test`, with the model's inputs and `labels`, which knows the names of the classes."""
    train, test, classes = load_splits(options)

    def tokenise(rows: dict[str, list[str]]) -> dict[str, object]:
        texts = [text or "" for text in rows[options.text_column]]
        # One length for all batches, since Gaudi compiles anew for each shape.
        tokens = tokenizer(texts, padding="max_length", truncation=True, max_length=options.max_length)
        return {**tokens, "labels": rows[options.label_column]}

    def convert(split: Dataset) -> Dataset:
        inputs = split.map(tokenise, batched=True, remove_columns=split.column_names)
        return inputs.cast_column("labels", ClassLabel(names=classes))

    return DatasetDict(train=convert(train), test=convert(test))


def collate(rows: Rows) -> dict[str, torch.Tensor]:
    return {name: torch.tensor([row[name] for row in rows]) for name in rows[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text-column", default="text", help="(default: %(default)s)")
    parser.add_argument("--max-length", type=int, help="tokens to which each text is cut or padded")
    parser.add_argument("--stage", choices=("tokenise", "train", "evaluate"), help="do only this part; see stages.yaml")
    options = parse_options(parser, PRESETS)
    tokens_folder = str(options.output / "tokens")
    source = options.output / "model" if options.stage == "evaluate" else options.model
    tokenizer = AutoTokenizer.from_pretrained(source)
    if options.stage == "tokenise":
        tokenised_splits(options, tokenizer).save_to_disk(tokens_folder)
        print(f"saved in {tokens_folder}")
        return

    arguments = training_arguments(options)
    splits = load_from_disk(tokens_folder) if options.stage else tokenised_splits(options, tokenizer)
    classes = splits["train"].features["labels"].names
    model = AutoModelForSequenceClassification.from_pretrained(
        source,
        id2label=dict(enumerate(classes)),
        label2id={name: index for index, name in enumerate(classes)},
        ignore_mismatched_sizes=True,
    )
    train = None if options.stage == "evaluate" else splits["train"]
    test = None if options.stage == "train" else splits["test"]
    finetune(options, arguments, model=model, processor=tokenizer, collate=collate, train=train, test=test)


if __name__ == "__main__":
    main()
