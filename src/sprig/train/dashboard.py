"""A wandb view of a project's runs: the specification's monitors, with the alarms' limits."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from sprig.errors import SprigError

STEP = "trainer/global_step"
VARIANT = "variant"
"""The key of a run's config that is the same for runs that differ only in their seed."""

# By section and title, a panel's series. A series under limits/ is drawn beside what it limits.
LINES: Mapping[str, Mapping[str, Sequence[str]]] = {
    "Likelihood": {
        "Held-out bits per subpixel": ["val/bpd"],
        "Caption gain Δc, in bpd": ["val/caption_gain"],
        "Training loss": ["train/loss"],
        "Gradient norm": ["train/grad_norm"],
    },
    "Grammar health": {
        "Effective symbols, and the alarm's floor": [
            *("health/effective_symbols", "limits/effective_symbols")
        ],
        "Texels alive, and the alarm's floor": ["health/alive_texels", "limits/alive_texels"],
        "Node entropy, and the band that η keeps it in": [
            *("train/node_entropy", "limits/node_entropy_low", "limits/node_entropy_high")
        ],
        "Leaf scores, and the alarm's ceiling": ["train/emit_mag", "limits/emit_mag"],
        "Leaves of a parse, and the alarm's ceiling": ["train/mean_leaves", "limits/mean_leaves"],
        "Alarms that ring": [
            *("alarms/few_symbols", "alarms/dead_texels"),
            *("alarms/frozen_posterior", "alarms/shattered_parses"),
        ],
        "Texels revived": ["health/revived_texels"],
    },
    "Schedules and speed": {
        "Temperatures τ and η": ["schedule/tau", "schedule/eta"],
        "Learning rates": ["schedule/lr_tables", "schedule/lr_networks"],
        "Images a second": ["speed/images_per_s"],
        "Share of the time spent waiting for data": ["speed/loader_wait_share"],
    },
}
OVER_SEEDS = ("val/bpd", "val/caption_gain", "strict/object", "strict/relation", "strict/held_out")
BOXES, TABLE = "found/objects", "found/samples"
PICTURES = BOXES, "pictures/prompts", "pictures/parses", "pictures/objects", "pictures/atlas"


def save_dashboard(project: str, entity: str | None = None) -> str:
    """Add the view to a project, by default the logged-in user's, and give its address."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb
    from wandb.sdk.lib.service.service_connection import WandbApiFailedError
    from wandb_workspaces import workspaces

    if os.environ.get("WANDB_MODE", "online") != "online":
        raise SprigError("a dashboard lives on wandb's server, and WANDB_MODE is not online")
    try:
        if not wandb.login(prompt=False, verify=False):
            raise SprigError("a dashboard lives on wandb's server: run `wandb login` first")
        if not (entity := entity or wandb.Api().default_entity):
            raise SprigError("this wandb account has no default team: give --entity")
        view = workspaces.Workspace(
            entity=entity,
            project=project,
            name="SPRIG",
            sections=[
                workspaces.Section(name=name, panels=panels, is_open=True)
                for name, panels in _sections().items()
            ],
            settings=workspaces.WorkspaceSettings(x_axis=STEP),
        )
        return view.save().url
    except (wandb.Error, WandbApiFailedError) as error:
        raise SprigError(f"wandb did not save the dashboard: {error}") from error


def _sections() -> dict[str, list[Any]]:
    from wandb_workspaces.reports.v2 import interface as panels

    sections: dict[str, list[Any]] = {
        name: [panels.LinePlot(title=title, x=STEP, y=list(keys)) for title, keys in own.items()]
        for name, own in LINES.items()
    }
    grouping: dict[str, Any] = {
        "groupby": VARIANT,
        "groupby_aggfunc": "mean",
        "groupby_rangefunc": "minmax",
    }
    sections["Over seeds: the mean, and the range"] = [
        panels.LinePlot(title=key, x=STEP, y=[key], aggregate=True, **grouping)
        for key in OVER_SEEDS
    ]
    sections["Objects and samples"] = [
        *(panels.MediaBrowser(title=key, media_keys=[key]) for key in PICTURES),
        panels.WeavePanelSummaryTable(table_name=TABLE),
    ]
    return sections
