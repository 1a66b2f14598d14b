"""Fine-tunes a classifier with Trainer, or with GaudiTrainer where optimum-habana is installed.

The text and the image example have equal copies of this file and of checkpoints.py, so that each folder stands alone.
"""

import argparse
import json
import os
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from checkpoints import whole_steps
from datasets import ClassLabel, Dataset, concatenate_datasets, load_dataset
from huggingface_hub import create_repo, get_token, upload_folder
from sklearn.metrics import accuracy_score, f1_score
from transformers import EvalPrediction, PreTrainedModel, Trainer, TrainingArguments, set_seed
from transformers.utils import PushToHubMixin

Rows = list[dict[str, Any]]
ON_GAUDI = all(map(find_spec, ("optimum", "optimum.habana"))) and os.environ.get("RRUN_ACCELERATOR", "gaudi") == "gaudi"


def parse_options(parser: argparse.ArgumentParser, presets: Mapping[str, Mapping[str, object]]) -> argparse.Namespace:
    """Adds the common options to the parser. A preset gives defaults, and the first is the default preset."""
    add = parser.add_argument
    add("--preset", choices=presets, default=next(iter(presets)), help="(default: %(default)s)")
    add("--model", help="a model on the Hub, or a local folder")
    add("--dataset", help="a data set on the Hub, or a local folder")
    add("--subset", nargs="+", default=[None], help="configurations of the data set to join, such as languages")
    add("--label-column", default="label", help="(default: %(default)s)")
    add("--limit", type=int, help="use a random sample of this many rows of each split")
    add("--epochs", type=float, default=3, help="(default: %(default)s)")
    add("--max-steps", type=int, default=-1, help="train for this many steps, in place of --epochs")
    add("--batch-size", type=int, default=32, help="for each rank (default: %(default)s)")
    add("--learning-rate", type=float, default=5e-5, help="(default: %(default)s)")
    add("--seed", type=int, default=0, help="(default: %(default)s)")
    add("--log-steps", type=int, default=50, help="steps between reports of the loss (default: %(default)s)")
    add("--save-steps", type=int, default=500, help="steps between checkpoints (default: %(default)s)")
    add("--output", type=Path, help="folder for checkpoints and results (default: output/PRESET)")
    add("--gaudi-config", help="such as Habana/bert-base-uncased (default: fused Adam and fused clipping)")
    add("--push-to-hub", metavar="USER/NAME", help="upload the model to this repository, private if it is new")
    preset = parser.parse_known_args()[0].preset
    parser.set_defaults(output=Path("output", preset), **presets[preset])
    options = parser.parse_args()
    if options.push_to_hub and not get_token():
        parser.error("--push-to-hub needs a token: launch with --secret HF_TOKEN")
    return options


def load_splits(options: argparse.Namespace) -> tuple[Dataset, Dataset, list[str]]:
    """The training and the test set, whose label column holds indices into the list of class names."""
    subsets = [load_dataset(options.dataset, subset) for subset in options.subset]
    held_out = "test" if "test" in subsets[0] else "validation"
    if held_out not in subsets[0]:
        raise SystemExit(f"{options.dataset} has no test or validation split, only {', '.join(subsets[0])}")
    train, test = (concatenate_datasets([subset[name] for subset in subsets]) for name in ("train", held_out))

    column = options.label_column
    if not isinstance(train.features[column], ClassLabel):
        # Encoded together, so that both splits number the classes alike.
        both = concatenate_datasets([train, test]).class_encode_column(column)
        train, test = both.select(range(len(train))), both.select(range(len(train), len(both)))
    if options.limit:
        train, test = (split.shuffle(options.seed).take(min(options.limit, len(split))) for split in (train, test))
    return train, test, train.features[column].names


def training_arguments(options: argparse.Namespace) -> TrainingArguments:
    """Takes the device and joins the other ranks. On Gaudi this must come before the model is made."""
    on_cpu = not ON_GAUDI and not torch.cuda.is_available()
    common = {
        "output_dir": str(options.output),
        "num_train_epochs": options.epochs,
        "max_steps": options.max_steps,
        "per_device_train_batch_size": options.batch_size,
        "per_device_eval_batch_size": options.batch_size,
        "learning_rate": options.learning_rate,
        "seed": options.seed,
        "logging_steps": options.log_steps,
        "save_steps": options.save_steps,
        "save_total_limit": 2,
        "save_on_each_node": True,  # Nodes share no files.
        "remove_unused_columns": False,
        "dataloader_num_workers": 0 if on_cpu else 4,
        "ddp_find_unused_parameters": False,
        "disable_tqdm": True,
        "report_to": "none",
    }
    set_seed(options.seed)
    if ON_GAUDI:
        from optimum.habana import GaudiTrainingArguments  # noqa: PLC0415

        lazy = os.environ.get("PT_HPU_LAZY_MODE", "1") == "1"
        return GaudiTrainingArguments(
            **common, use_habana=True, use_lazy_mode=lazy, gaudi_config_name=options.gaudi_config, bf16=True
        )
    if on_cpu:
        # With several ranks, transformers 4 resumes the optimizer on "cpu:0", a place that torch.load does not know.
        torch.serialization.register_package(11, lambda _: None, lambda data, place: data if place == "cpu:0" else None)
        several = int(os.environ.get("WORLD_SIZE", "1")) > 1
        return TrainingArguments(**common, use_cpu=True, ddp_backend="gloo" if several else None)
    from_ampere = torch.cuda.get_device_capability(int(os.environ.get("LOCAL_RANK", "0")))[0] >= 8
    return TrainingArguments(**common, bf16=from_ampere, fp16=not from_ampere)


def finetune(
    options: argparse.Namespace,
    arguments: TrainingArguments,
    *,
    model: PreTrainedModel,
    processor: PushToHubMixin,
    collate: Callable[[Rows], dict[str, torch.Tensor]],
    train: Dataset | None,
    test: Dataset | None,
) -> None:
    """Trains and saves the model if there is a training set, and evaluates it if there is a test set."""
    trainer = _trainer(
        options,
        model=model,
        args=arguments,
        data_collator=collate,
        train_dataset=train,
        eval_dataset=test,
        compute_metrics=_scores,
    )
    # Classifiers give a mean loss. transformers 5 would take it for a share, and multiply it by the ranks.
    trainer.model_accepts_loss_kwargs = False
    if train is not None:
        _train(trainer, options.output)
    if test is not None:
        _evaluate(trainer, options.output)
    if train is not None:
        trainer.save_state()  # `rrun report` draws its curves from this.
        if trainer.is_world_process_zero():
            _save(options, model.cpu(), processor)
    if dist.is_initialized():
        dist.barrier()  # Or a thread of Gloo may still free a tensor while Python exits, and abort.
        dist.destroy_process_group()


def _train(trainer: Trainer, output: Path) -> None:
    step = _last_whole_step(output)
    checkpoint = str(output / f"checkpoint-{step}") if step else None
    if checkpoint and trainer.is_world_process_zero():
        print(f"resuming from {checkpoint}")
    trainer.train(resume_from_checkpoint=checkpoint)


def _evaluate(trainer: Trainer, output: Path) -> None:
    scores = trainer.evaluate()
    if not trainer.is_world_process_zero():
        return
    metrics = {name: scores[f"eval_{name}"] for name in ("loss", "accuracy", "f1")}
    metrics["training_loss_by_step"] = {log["step"]: log["loss"] for log in trainer.state.log_history if "loss" in log}
    (output / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
    print(f"accuracy {metrics['accuracy']:.2%}  F1 {metrics['f1']:.4f}")


def _save(options: argparse.Namespace, *parts: PushToHubMixin) -> None:
    for part in parts:
        part.save_pretrained(options.output / "model")
    print(f"saved in {options.output}")
    if options.push_to_hub:
        repository = create_repo(options.push_to_hub, private=True, exist_ok=True)
        upload_folder(repo_id=repository.repo_id, folder_path=options.output / "model")
        print(f"pushed to {repository}")


def _trainer(options: argparse.Namespace, **parts: object) -> Trainer:
    if not ON_GAUDI:
        return Trainer(**parts)
    from optimum.habana import GaudiConfig, GaudiTrainer  # noqa: PLC0415

    fused = GaudiConfig(use_fused_adam=True, use_fused_clip_norm=True)
    return GaudiTrainer(**parts, gaudi_config=None if options.gaudi_config else fused)


def _last_whole_step(output: Path) -> int:
    """The newest that every node has, or 0: ranks that resumed from different steps would hang."""
    steps = [whole_steps(output)]
    if dist.is_initialized():
        steps *= dist.get_world_size()
        dist.all_gather_object(steps, steps[0])
    return max(set.intersection(*steps), default=0)


def _scores(prediction: EvalPrediction) -> dict[str, float]:
    labels, guesses = prediction.label_ids, prediction.predictions.argmax(-1)
    return {"accuracy": accuracy_score(labels, guesses), "f1": f1_score(labels, guesses, average="macro")}
