import struct
import zlib
from pathlib import Path

from sprig.data.datamodule import SprigDataModule
from sprig.data.store.manifest import Format

FIXTURES = Path(__file__).parents[1] / "data" / "datasets"
SMALL = Format(canvas=(48, 48), encoder="synthetic-8", emb_dim=8)


def module(data_format=SMALL, seed=0, **settings):
    return SprigDataModule({"batch_size": 8, **settings}, **data_format.model_dump(), seed=seed)


def png(width, height, depth, colour_type, rows, before=(), after=()):
    """Pillow cannot write 16-bit colour, a header without its pixels, or every chunk."""
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0),
        **dict(before),
        b"IDAT": zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        **dict(after),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)
        for kind, data in chunks.items()
    )


def contents(root):
    """Every visible file's bytes."""
    files = [path for path in root.rglob("[!.]*") if path.is_file()]
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}
