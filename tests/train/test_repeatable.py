import subprocess
import sys
from pathlib import Path

# In a process of its own, since the trainer's settings are global.
STEPS = """
import torch
from benchmarks.workloads import new_model, scene_batch
from sprig.train.cluster import hardware
from sprig.train.compose import load_settings

hardware(load_settings(["trainer.accelerator=cpu", "trainer.threads=2"]).trainer)
model = new_model("smoke", "cpu", canvas=16)
batch = scene_batch(model, 32)
batch["emb"][::2] = batch["emb"][0].clone()
weights = list(model.parameters())
first, *others = (torch.autograd.grad(model.loss(batch)[0], weights) for _ in range(6))
torch.testing.assert_close(others, [first] * 5, atol=0, rtol=0)
"""


def test_repeated_captions_give_the_same_gradient_every_time_on_two_threads():
    subprocess.run([sys.executable, "-c", STEPS], cwd=Path(__file__).parents[2], check=True)
