"""The `sprig-train` command."""

import argparse
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sprig.errors import SprigError
from sprig.process import tune_process
from sprig.train.compose import experiment_names, load_settings
from sprig.train.settings import settings_yaml
from sprig.train.sweep import sweep


class Printer(logging.Handler):
    """Looks up stdout for each line, since the progress bar replaces it to keep lines above it."""

    def emit(self, record: logging.LogRecord) -> None:
        # A closed terminal or a full log file must not stop a run from saving.
        with suppress(OSError):
            print(record.getMessage(), flush=True)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="sprig-train",
        description="Train a model. The same command, or just run_dir=RUN, continues a run.",
        epilog=f"Experiments: {', '.join(experiment_names())}.",
    )
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="Hydra overrides, such as +experiment=smoke run_dir=runs/first trainer.max_steps=100",
    )
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="a run for each value of, say, seed=0,1,2"
    )
    parser.add_argument(
        "--cfg", nargs="?", const="job", choices=["job"], help="print the config and exit"
    )
    parser.add_argument(
        "--config-dir", type=Path, help="a folder of more configs, such as experiment/mine.yaml"
    )
    return parser.parse_intermixed_args(argv)


def main(argv: Sequence[str] | None = None) -> None:
    arguments = parse_arguments(argv)
    logger = logging.getLogger("sprig")
    logger.setLevel(logging.INFO)
    logger.handlers, logger.propagate = [Printer()], False
    warnings.showwarning = lambda message, *_, **__: logger.warning("warning: %s", message)
    try:
        if arguments.multirun and not arguments.cfg:
            sys.exit(sweep(arguments.overrides, arguments.config_dir))
        settings = load_settings(arguments.overrides, arguments.config_dir)
        if arguments.cfg:
            print(settings_yaml(settings), end="")
            return
        # Or each rank advises, at length, against a DDP option that exact resumes need.
        os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
        tune_process(huge_pages=True)
        # Imported late, so that a typo is answered before torch and Lightning have loaded.
        from sprig.train.fit import fit

        sys.exit(fit(settings))
    except (SprigError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
