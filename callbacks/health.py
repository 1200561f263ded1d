"""Alarms for the known ways in which a grammar collapses. They warn, and never stop a run."""

import logging
from collections.abc import Mapping

from lightning.pytorch import Trainer
from pydantic import PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor

from sprig.eval.health import alive_share, effective_symbols
from sprig.train.callback import StepCallback
from sprig.train.module import SprigModule
from sprig.validation import STRICT

log = logging.getLogger(__name__)


def alarm_limits(usage: Mapping[str, Tensor], cells: int) -> dict[str, float]:
    """Two floors and two ceilings, each under the name of what it limits."""
    return {
        "effective_symbols": 0.15 * len(usage["symbol_usage"]),
        "alive_texels": 0.25,
        "emit_mag": 100 * float(usage["rule_mag"]),
        "mean_leaves": 0.9 * cells,
    }


def find_alarms(usage: Mapping[str, Tensor], cells: int) -> dict[str, str | None]:
    """For each alarm, what set it off, or None. The canvas has `cells` smallest leaves."""
    symbols, n_symbols = effective_symbols(usage["symbol_usage"]), len(usage["symbol_usage"])
    alive = alive_share(usage["texel_usage"])
    emission, rules = float(usage["emit_mag"]), float(usage["rule_mag"])
    entropy, leaves = float(usage["node_entropy"]), float(usage["mean_leaves"])
    limits = alarm_limits(usage, cells)
    checks = {
        "few_symbols": (
            symbols < limits["effective_symbols"],
            f"{symbols:.1f} of {n_symbols} symbols in use",
        ),
        "dead_texels": (alive < limits["alive_texels"], f"{alive:.0%} of the texels are alive"),
        "frozen_posterior": (
            emission > limits["emit_mag"] and entropy < 0.1,
            f"leaf scores of {emission:.0f} nats drown rule scores of {rules:.1f}, "
            f"and node entropy is {entropy:.3f}",
        ),
        "shattered_parses": (
            leaves > limits["mean_leaves"],
            f"{leaves:.1f} leaves on {cells} cells",
        ),
    }
    return {name: cause if ringing else None for name, (ringing, cause) in checks.items()}


@dataclass(config=STRICT, eq=False)
class HealthAlarms(StepCallback):
    """Logs grammar health with every row, and checks the alarms every `every` steps.

    It reads the usage counts in the loss's metrics, and is idle for a model whose loss has none.
    """

    every: PositiveInt = 2000

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        if "symbol_usage" not in run.recent:
            return
        config = run.model.config
        cells = config.canvas[0] * config.canvas[1] // config.grid**2
        if run.logs_now:
            for name, limit in alarm_limits(run.recent, cells).items():
                run.log(f"limits/{name}", limit)
            run.log("health/effective_symbols", effective_symbols(run.recent["symbol_usage"]))
            run.log("health/alive_texels", alive_share(run.recent["texel_usage"]))
        if not run.due(self.every):
            return
        for name, cause in find_alarms(run.recent, cells).items():
            run.scalars[f"alarms/{name}"] = float(cause is not None)
            if cause is not None:
                log.warning("Alarm %s at step %d: %s", name, run.global_step, cause)
