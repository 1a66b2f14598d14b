"""Lets Optuna choose the trials, while rrun runs them. Needs `pip install optuna` and rrun's Python package."""

import argparse
import time

import optuna

import rrun

METRIC = "test_accuracy"


def start(trial: optuna.Trial, on: str, epochs: int) -> rrun.Run:
    params = {
        "learning-rate": trial.suggest_float("learning-rate", 1e-5, 1e-1, log=True),
        "hidden": trial.suggest_int("hidden", 8, 256, log=True),
        "epochs": epochs,
    }
    return rrun.launch(on=on, params=params, name=f"search-{trial.number}", detach=True, quiet=True)


def is_over(study: optuna.Study, trial: optuna.Trial, run: rrun.Run) -> bool:
    """Tells Optuna what is new of the run, and cancels it if the pruner says so."""
    is_done, metrics = run.done, run.metrics
    if is_done:
        if run.state == "succeeded" and METRIC in metrics:
            study.tell(trial, metrics[METRIC])
        else:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        return True
    reported = study.trials[trial.number].intermediate_values
    for epoch, value in metrics.curves.get(METRIC, []):
        if int(epoch) not in reported:
            trial.report(value, int(epoch))
    if not trial.should_prune():
        return False
    run.cancel()
    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description="Search for good settings of train.py.")
    parser.add_argument("--on", default="local", help="where the trials run (default: local)")
    parser.add_argument("--trials", type=int, default=20, help="how many to try (default: 20)")
    parser.add_argument("--parallel", type=int, default=2, help="how many at once (default: 2)")
    parser.add_argument("--epochs", type=int, default=100, help="of each (default: 100)")
    options = parser.parse_args()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0, constant_liar=True))
    running: list[tuple[optuna.Trial, rrun.Run]] = []
    try:
        while running or len(study.trials) < options.trials:
            while len(running) < options.parallel and len(study.trials) < options.trials:
                trial = study.ask()
                running.append((trial, start(trial, options.on, options.epochs)))
            time.sleep(1)
            running = [(trial, run) for trial, run in running if not is_over(study, trial, run)]
    finally:  # Detached runs would outlive this script.
        for _, run in running:
            run.cancel()
    print(f"best: search-{study.best_trial.number}, {study.best_params}, {METRIC} {study.best_value:.1%}")


if __name__ == "__main__":
    main()
