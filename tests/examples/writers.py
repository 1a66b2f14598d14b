"""Fits a line with the trainer that is named, which logs in its own way, and prints what that itself reports."""

# Each trainer takes seconds to import.
# ruff: noqa: ANN001, ANN201, ANN202, ANN204, PLC0415

import json
import os
import sys

import torch

DATA = torch.linspace(-1, 1, 32).reshape(-1, 1)


def with_lightning():
    import lightning
    from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger

    class Line(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.line = torch.nn.Linear(1, 1)

        def loss(self, batch, name):
            self.log(name, loss := ((self.line(batch) - 2 * batch) ** 2).mean())
            return loss

        def training_step(self, batch):
            return self.loss(batch, "train_loss")

        def validation_step(self, batch):
            self.loss(batch, "val_loss")

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    logger = CSVLogger(".", flush_logs_every_n_steps=1) if sys.argv[2] == "csv" else TensorBoardLogger(".")
    trainer = lightning.Trainer(max_epochs=3, logger=logger, log_every_n_steps=1, enable_progress_bar=False)
    loader = torch.utils.data.DataLoader(DATA, batch_size=8)
    trainer.fit(Line(), loader, loader)
    return {"val_loss": float(trainer.callback_metrics["val_loss"])}


def with_keras():
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    logger = keras.callbacks.CSVLogger("line.csv")
    history = model.fit(DATA, 2 * DATA, epochs=3, validation_data=(DATA, 2 * DATA), callbacks=[logger], verbose=0)
    return {"val_loss": history.history["val_loss"][-1]}


def with_transformers():
    from transformers import Trainer, TrainingArguments

    class Line(torch.nn.Linear):
        def forward(self, x, labels):
            return {"loss": ((super().forward(x) - labels) ** 2).mean()}

    logging = (
        {"report_to": "tensorboard", "save_strategy": "no"} if sys.argv[2] == "events" else {"save_strategy": "epoch"}
    )
    arguments = TrainingArguments(
        "out", num_train_epochs=3, eval_strategy="epoch", logging_steps=1, use_cpu=True, **logging
    )
    rows = [{"x": x, "labels": 2 * x} for x in DATA]
    trainer = Trainer(Line(1, 1), arguments, train_dataset=rows, eval_dataset=rows)
    trainer.train()
    return {"eval_loss": [line["eval_loss"] for line in trainer.state.log_history if "eval_loss" in line][-1]}


print(json.dumps(globals()[f"with_{sys.argv[1]}"]()))
