"""The two temperatures: τ on the rules' logits, and η on the leaves' scores."""

from typing import Any, cast

from lightning.pytorch import Trainer
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass

from sprig.model.v01.model import V01Model
from sprig.train.callback import StepCallback
from sprig.train.module import SprigModule
from sprig.validation import STRICT

ETA_STEP = 0.05
ETA_GAIN = 0.1


@dataclass(config=STRICT, eq=False)
class TauAnneal(StepCallback):
    """Takes τ from `initial` to 1 in a straight line over `steps`."""

    needs = "tau"

    initial: PositiveFloat = 2.0
    steps: PositiveInt = 50_000

    def start(self, trainer: Trainer, run: SprigModule) -> None:
        cast(V01Model, run.model).tau.fill_(self.at(run.global_step))

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        self.start(trainer, run)
        if run.logs_now:
            run.log("schedule/tau", self.at(run.global_step))

    def at(self, step: int) -> float:
        return 1 + (self.initial - 1) * max(0.0, 1 - step / self.steps)


@dataclass(config=STRICT, eq=False)
class EtaController(StepCallback):
    """Steers η to keep the posterior's node entropy inside `band`, then anneals it to 0.

    From `anneal_from` the controller holds still, and its value fades over `anneal_steps`.
    """

    needs = "eta"

    every: PositiveInt = 2000
    band: tuple[NonNegativeFloat, NonNegativeFloat] = (0.5, 3.0)
    initial: NonNegativeFloat = 0.0
    limit: NonNegativeFloat = 1.5
    anneal_from: NonNegativeInt = 180_000
    anneal_steps: PositiveInt = 20_000

    def __post_init__(self) -> None:
        self.controlled = min(self.initial, self.limit)
        if self.band[0] > self.band[1]:
            raise ValueError(f"callbacks.eta.band={list(self.band)} must be [low, high]")

    def start(self, trainer: Trainer, run: SprigModule) -> None:
        cast(V01Model, run.model).eta.fill_(self.at(run.global_step))

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        if run.global_step % self.every == 0 and run.global_step < self.anneal_from:
            self.control(float(run.recent["node_entropy"]))
        self.start(trainer, run)
        if run.logs_now:
            run.log("schedule/eta", self.at(run.global_step))
            for side, limit in zip(("low", "high"), self.band, strict=True):
                run.log(f"limits/node_entropy_{side}", limit)

    def control(self, entropy: float) -> None:
        low, high = self.band
        if entropy < low:
            self.controlled += ETA_STEP + ETA_GAIN * (low - entropy)
        elif entropy > high:
            self.controlled -= ETA_STEP
        self.controlled = min(max(self.controlled, 0.0), self.limit)

    def at(self, step: int) -> float:
        faded = (step - self.anneal_from) / self.anneal_steps
        return self.controlled * (1 - min(max(faded, 0.0), 1.0))

    def state_dict(self) -> dict[str, Any]:
        return {"controlled": self.controlled}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.controlled = state_dict["controlled"]
