"""v0.1's loss: nats per subpixel, plus hinges on texels and symbols that are under-used."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sprig.grammar.base import Grammar
from sprig.grammar.usage import expected_counts, usage_report, usage_totals, zero_offsets
from sprig.model.seam import Evidence
from sprig.model.sprig import Objective, Reduce

# The largest nudge of a score in the central difference. Its truncation error is about
# NUDGE² / 6, and smaller nudges lose more than that to float32 rounding.
NUDGE = 0.05


@dataclass(frozen=True)
class HingedObjective(Objective):
    texel_hinge: float = 1.0
    symbol_hinge: float = 0.5


def hinged_loss(
    objective: HingedObjective,
    grammar: Grammar,
    evidence: Evidence,
    n_texels: int,
    reduce: Reduce | None,
) -> tuple[Tensor, dict[str, Tensor]]:
    log_z = evidence.log_z(grammar)
    hinged = objective.texel_hinge > 0 or objective.symbol_hinge > 0
    zero = zero_offsets(grammar, n_texels)
    scores, counts = expected_counts(log_z, zero, keep_graph=not hinged)
    totals = usage_totals(grammar.lattice, counts)
    if reduce is not None:
        sizes = [total.numel() for total in totals.values()]
        shared = reduce(torch.cat([total.flatten() for total in totals.values()])).split(sizes)
        totals = {name: s.view_as(t) for (name, t), s in zip(totals.items(), shared, strict=True)}
    subpixels = 3 * grammar.lattice.canvas[0] * grammar.lattice.canvas[1]
    nll = -scores.mean() / subpixels
    texel_hinge, texel_slope = _hinge(totals["texels"])
    symbol_hinge, symbol_slope = _hinge(totals["symbols"])
    loss = nll + objective.texel_hinge * texel_hinge + objective.symbol_hinge * symbol_hinge
    if hinged:
        # Counts are gradients of log Z, so the hinges' gradient is that of log Z's derivative
        # along their slope. The mean of the two nudged passes also stands in for log Z itself.
        slopes = objective.texel_hinge * texel_slope, objective.symbol_hinge * symbol_slope
        step = NUDGE / torch.cat(slopes).abs().max().clamp(min=1e-6)
        up, down = (
            log_z(zero._replace(texel=by * slopes[0], symbol=by * slopes[1])).sum()
            for by in (step, -step)
        )
        stand_in = (up - down) / (2 * step) - (up + down) / (2 * len(scores) * subpixels)
        loss = loss + (stand_in - stand_in.detach())
    metrics = {
        "nll": nll.detach().float(),
        "texel_hinge": texel_hinge,
        "symbol_hinge": symbol_hinge,
    }
    return loss.to(grammar.cuts.dtype), metrics | usage_report(totals)


def _hinge(counts: Tensor) -> tuple[Tensor, Tensor]:
    """The total shortfall below a quarter of an even share, and its gradient in the counts."""
    usage = counts / counts.sum()
    shortfall = (1 / (4 * len(counts)) - usage).clamp(min=0)
    short = (shortfall > 0).to(usage.dtype)
    return shortfall.sum(), ((short * usage).sum() - short) / counts.sum()
