"""The quick forms of the network's layers against torch's own, in float64."""

from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F

from sprig.kernels import linear
from sprig.kernels.linear import Mlp
from sprig.model.v01.atlas import Atlas, resampled
from sprig.model.v01.attention import CaptionBlock
from sprig.model.v01.config import V01Config


def assert_same_function(module, plain, *inputs):
    exact = deepcopy(module).double()
    value = module(*inputs)
    expected = plain(exact, *(x.double() if x.is_floating_point() else x for x in inputs))
    with torch.no_grad():
        torch.testing.assert_close(module(*inputs), expected.float(), atol=2e-5, rtol=0)
    torch.testing.assert_close(value, expected.float(), atol=2e-5, rtol=0)
    incoming = torch.randn(value.shape)
    grads = torch.autograd.grad(value, list(module.parameters()), incoming)
    wanted = torch.autograd.grad(expected, list(exact.parameters()), incoming.double())
    torch.testing.assert_close(grads, [grad.float() for grad in wanted], atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("onednn", [False, True])
def test_mlp_through_either_library(monkeypatch, onednn):
    monkeypatch.setattr(linear, "_HAS_AVX512", onednn)
    torch.manual_seed(0)
    assert_same_function(Mlp(67, 301, 45), torch.nn.Sequential.forward, torch.randn(3, 101, 67))


@pytest.mark.parametrize("bias", [False, True])
def test_linear_through_onednn_at_any_strides(monkeypatch, bias):
    monkeypatch.setattr(linear, "_HAS_AVX512", True)
    torch.manual_seed(0)
    layer, x = linear.Linear(67, 301, bias), torch.randn(67, 3, 101).permute(1, 2, 0)
    layer.weight.data = layer.weight.data.T.contiguous().T
    with torch.profiler.profile() as profile:
        assert_same_function(layer, torch.nn.Linear.forward, x)
    assert "aten::mkldnn_linear" in {event.name for event in profile.events()}


@torch.no_grad()
@pytest.mark.parametrize("rows", [3, 2**16])
def test_what_a_hook_keeps_is_not_overwritten(rows):
    torch.manual_seed(0)
    mlp, x, kept = Mlp(4, 8, 4), torch.randn(rows, 4), []
    mlp[0].register_forward_hook(lambda _, inputs, output: kept.append(output.to_dense()))
    mlp(x)
    torch.testing.assert_close(kept, [F.linear(x, mlp[0].weight, mlp[0].bias)])


@pytest.mark.parametrize("captions", [1, 2])
@pytest.mark.parametrize("tokens", [5, 40], ids=["folded", "fused"])
def test_caption_block_is_multihead_attention(tokens, captions):
    def plain(block, queries, words, real):
        queries, keys = queries.expand(2, -1, -1), block.ln_kv(words).transpose(0, 1)
        read = block.attn(block.ln_q(queries).transpose(0, 1), keys, keys, ~real)[0]
        hidden = queries + read.transpose(0, 1)
        return hidden + block.ffn(block.ln_f(hidden))

    torch.manual_seed(0)
    block = CaptionBlock(48, 3)
    torch.nn.init.normal_(block.attn.in_proj_bias)
    torch.nn.init.normal_(block.attn.out_proj.bias)
    real = torch.arange(tokens) < torch.tensor([[tokens], [2]])
    inputs = torch.randn(captions, 33, 48), torch.randn(2, tokens, 48), real
    assert_same_function(block, plain, *inputs)


@pytest.mark.parametrize("texels", [3, 40], ids=["direct", "folded"])
def test_atlas_is_its_layers_in_turn(texels):
    def plain(atlas, emb, real):
        hidden = atlas.q_proj(atlas.texels)[None]
        for block in atlas.blocks:
            hidden = block(hidden, atlas.cap_proj(emb), real)
        planes = F.gelu(atlas.conv1(atlas.seed(atlas.ln_out(hidden)).view(-1, 24, 4, 4)))
        return atlas.conv2(F.interpolate(planes, scale_factor=2)).unflatten(0, (2, -1))

    torch.manual_seed(0)
    atlas = Atlas(V01Config(texels=texels, width=12, atlas_width=24, emb_dim=8))
    del atlas.bias_grid  # the kernels add it
    assert_same_function(atlas, plain, torch.randn(2, 5, 8), torch.ones(2, 5, dtype=torch.bool))


@pytest.mark.parametrize("name", ["seed.weight", "seed.bias", "conv1.weight", "conv1.bias"])
def test_a_kept_fold_follows_any_change_to_its_weights(name):
    torch.manual_seed(0)
    atlas = Atlas(V01Config(texels=40, width=12, atlas_width=24, emb_dim=8)).requires_grad_(False)
    caption = emb, real = torch.randn(1, 5, 8), torch.ones(1, 5, dtype=torch.bool)
    with torch.inference_mode():
        before = atlas(*caption)
    assert torch.autograd.grad(atlas(emb.requires_grad_(), real).sum(), emb)[0].any()
    atlas.get_parameter(name).data.view(-1)[-1] += 5
    kept = atlas(*caption)
    assert not torch.allclose(kept, before, atol=1e-3)
    torch.testing.assert_close(kept, atlas.requires_grad_()(*caption))


@pytest.mark.parametrize("size", [(8, 8), (8, 16), (16, 8), (4, 12), (24, 32), (16, 16)])
def test_resampling_is_adaptive_average_pooling(size):
    grids = torch.randn(3, 40, 16, 16, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(
        resampled(grids, size), F.adaptive_avg_pool2d(grids, size).flatten(2)
    )


def test_the_atlas_learns_alike_in_bf16():
    torch.manual_seed(0)
    atlas = Atlas(V01Config(texels=40, width=12, atlas_width=24, emb_dim=8))
    caption, made = (torch.randn(2, 5, 8), torch.ones(2, 5, dtype=torch.bool)), []
    for bf16 in (True, False):
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            planes = atlas(*caption).float()
        weights = atlas.seed.weight, atlas.conv1.weight, atlas.conv2.weight
        made.append([planes, *torch.autograd.grad(planes.square().sum(), weights)])
    for rough, exact in zip(*made, strict=True):
        assert 0 < (rough - exact).norm() < 0.02 * exact.norm()
