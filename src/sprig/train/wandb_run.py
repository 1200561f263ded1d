"""The run's wandb dashboard: online for a logged-in user, otherwise offline, never a prompt."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from secrets import token_hex
from types import TracebackType
from typing import Any

import wandb
from PIL import Image
from wandb.sdk.mailbox import HandleAbandonedError, MailboxClosedError

from sprig.files import atomic_file
from sprig.train.settings import RunSettings

log = logging.getLogger(__name__)

# wandb's own step starts again when a run is resumed, so charts use this one.
STEP = "trainer/global_step"


class Dashboard(AbstractContextManager["Dashboard"]):
    """If wandb fails, training goes on: the run folder has everything that it would have got."""

    def __init__(self, settings: RunSettings) -> None:
        self.settings = settings
        self.run: wandb.Run | None = None
        with self._or_give_up():
            try:
                self.run = self._start(online=settings.logger.mode == "auto" and _logged_in())
            except wandb.Error as error:
                log.warning("wandb cannot log online (%s); logging offline", error)
                wandb.teardown()
                self.run = self._start(online=False)
            self.run.define_metric("*", step_metric=STEP)
            log.info("wandb: %s", "offline" if self.run.offline else self.run.url)

    def log(
        self, step: int, scalars: Mapping[str, float], pictures: Mapping[str, Image.Image]
    ) -> None:
        if self.run is not None:
            with self._or_give_up():
                media = {f"pictures/{name}": wandb.Image(image) for name, image in pictures.items()}
                self.run.log({STEP: step, **scalars, **media})

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        if self.run is not None:
            with self._or_give_up():
                self.run.finish(exit_code=0 if kind is None else 1)

    @contextmanager
    def _or_give_up(self) -> Iterator[None]:
        try:
            yield
        except (wandb.Error, OSError, HandleAbandonedError, MailboxClosedError) as error:
            log.warning("wandb has failed (%s); going on without it", error)
            self.run = None

    def _start(self, online: bool) -> wandb.Run:
        options: dict[str, Any] = {"silent": True, "console": "off", "init_timeout": 30}
        if not online:
            # Offline means no traffic at all, and the system monitor asks clouds about the host.
            options["x_disable_stats"] = True
        return wandb.init(
            project=self.settings.logger.project,
            entity=self.settings.logger.entity,
            name=self.settings.run_dir.resolve().name,
            id=self._run_id(),
            dir=self.settings.run_dir,
            config=self.settings.model_dump(mode="json"),
            mode="online" if online else "offline",
            resume="allow" if online else None,
            settings=wandb.Settings(**options),
        )

    def _run_id(self) -> str:
        """One id for all the processes that ever continue this folder."""
        path = self.settings.run_dir / "wandb-id"
        if not path.exists():
            with atomic_file(path) as partial:
                partial.write_text(token_hex(6))
        return path.read_text().strip()


def _logged_in() -> bool:
    if os.environ.get("WANDB_MODE", "online") != "online":
        return False
    return wandb.login(prompt=False, verify=False)
