"""The seeded v0.1 releases and captions that the reference numbers were computed from.

Only names and shapes come from our model. A wrong one changes the values, and the cases fail.
"""

import json
import math
import zlib

import numpy as np
import torch
from safetensors.numpy import save_file

from sprig.model.build import model_outline
from sprig.model.v01.release import settings_from_release, their_name

SIZES = {
    "small": {"S": 24, "R": 6, "T_v": 10, "d": 48},
    "main64": {"S": 1024, "R": 64, "T_v": 256, "d": 384},
}


def normal(name, shape):
    return np.random.RandomState([zlib.crc32(name.encode()), 0]).standard_normal(shape)


def weight(name, shape):
    values, last = normal(name, shape), name.split(".")[-1]
    if name.count(".") == 1 and last != "bias_grid":
        return values * (5.0 if last in ("V", "W", "P_T") else 1.0)
    if last == "bias_grid":
        values *= 0.3
        values.reshape(-1, 4, 10, 256)[:, :, 4:7] -= 1.5
        return values
    if len(shape) == 1:
        return 0.1 * values + (last == "weight")
    return (0.3 if "conv2" in name else 1.0) * values / math.sqrt(math.prod(shape[1:]))


def write_release(folder, size):
    sizes = SIZES[size] | {"canvas": 64, "grid": 8, "emb_dim": 768, "L_max": 64, "leaf_chunk": 8}
    header = {"architecture": "SPRIG", "version": "0.1", "model": sizes}
    tensors = {"tau": np.array(1.25, np.float32), "eta": np.array(0.5, np.float32)}
    for name, tensor in model_outline(settings_from_release(header)).named_parameters():
        tensors[their_name(name)] = weight(their_name(name), tensor.shape).astype(np.float32)
    save_file(tensors, folder / "sprig-v0.1.safetensors")
    (folder / "config.json").write_text(json.dumps(header))
    return folder / "sprig-v0.1.safetensors", folder / "config.json"


def captions(lengths):
    emb = 0.2 * normal("captions", (len(lengths), max(lengths), 768))
    for row, length in zip(emb, lengths, strict=True):
        row[length:] = 0
    return torch.from_numpy(emb.astype(np.float16)), torch.tensor(lengths, dtype=torch.int32)
