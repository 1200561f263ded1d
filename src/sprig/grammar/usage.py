"""Posterior expectations, read as the gradient of log Z in score offsets."""

from collections.abc import Callable

import torch
from torch import Tensor

from sprig.grammar.base import Grammar, ScoreOffsets
from sprig.lattice import Lattice


def zero_offsets(grammar: Grammar, n_texels: int) -> ScoreOffsets:
    lattice, (batch, n_symbols) = grammar.lattice, grammar.start.shape
    sizes = (n_symbols,), (n_texels,), (batch, lattice.n_leaves), (batch, lattice.n_cuts), (), ()
    return ScoreOffsets(*(grammar.stop.new_zeros(size) for size in sizes))


def expected_counts(
    log_z: Callable[[ScoreOffsets], Tensor], zero: ScoreOffsets, keep_graph: bool = False
) -> tuple[Tensor, ScoreOffsets]:
    """log Z [B] and the counts. `leaf` and `cut` are per image; the rest are sums over them."""
    with torch.enable_grad():
        offsets = ScoreOffsets(*(part.detach().requires_grad_() for part in zero))
        total = log_z(offsets)
        counts = torch.autograd.grad(
            total.sum(), offsets, retain_graph=keep_graph, materialize_grads=True
        )
    return total if keep_graph else total.detach(), ScoreOffsets(*counts)


def region_counts(lattice: Lattice, leaf: Tensor, cut: Tensor) -> Tensor:
    """A node is a leaf [B, n_leaves] or has one of its cuts [B, n_cuts]: [B, n_regions]."""
    region = torch.repeat_interleave(lattice.cut_start.diff(), output_size=lattice.n_cuts)
    counts = leaf.new_zeros(len(leaf), lattice.n_regions).index_add_(1, region, cut)
    counts[:, : lattice.n_leaves] += leaf
    return counts


def usage_totals(lattice: Lattice, counts: ScoreOffsets) -> dict[str, Tensor]:
    """Sums over the images, which add across chunks and average across ranks."""
    leaf, cut = counts.leaf.clamp(min=0), counts.cut.clamp(min=0)
    occupancy = region_counts(lattice, leaf, cut)
    entr = torch.special.entr
    depth = (lattice.canvas[0] * lattice.canvas[1] / lattice.leaf_areas).log2()
    return {
        "symbols": counts.symbol,
        "texels": counts.texel,
        "images": leaf.new_full((), len(leaf)),
        "entropy": entr(leaf).sum() + entr(cut).sum() - entr(occupancy).sum(),
        "depth": (leaf * depth).sum(),
        "emit": counts.emit_gain,
        "rule": counts.rule_gain,
    }


def usage_report(totals: dict[str, Tensor]) -> dict[str, Tensor]:
    nodes, leaves = totals["symbols"].sum(), totals["texels"].sum()
    return {
        "symbol_usage": totals["symbols"] / nodes,
        "texel_usage": totals["texels"] / leaves,
        "node_entropy": totals["entropy"] / nodes,
        "emit_mag": (totals["emit"] / leaves).abs(),
        "rule_mag": (totals["rule"] / nodes).abs(),
        "mean_depth": totals["depth"] / leaves,
        "mean_leaves": leaves / totals["images"],
    }
