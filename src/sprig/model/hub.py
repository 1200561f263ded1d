"""Models on the Hugging Face Hub. Only the config and the safetensors are ever fetched."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sprig.errors import SprigError

PATIENCE = 10  # seconds
_ID = re.compile(
    r"(?P<scheme>hf:/+)?(?P<id>(?P<owner>\w[\w.-]*)/\w[\w.-]*)(@(?P<revision>[\w./-]+))?", re.ASCII
)
_FILE_SUFFIXES = (".ckpt", ".safetensors", ".json", ".pt", ".pth")


@dataclass
class Repository:
    id: str
    revision: str | None = None

    @classmethod
    def named(cls, path: str | Path) -> Self | None:
        """For a path that does not exist: OWNER/NAME[@REVISION], unless it looks like a slip.

        It does if it ends like a model's file, or if OWNER is a folder here. hf:// overrules that.
        """
        if not (match := _ID.fullmatch(path if isinstance(path, str) else path.as_posix())):
            return None
        is_slip = Path(match["owner"]).exists() or match["id"].lower().endswith(_FILE_SUFFIXES)
        return None if is_slip and not match["scheme"] else cls(match["id"], match["revision"])

    def fetch(self, name: str) -> Path:
        """The file, in the Hub's cache. Later files come from the same commit."""
        import huggingface_hub as hub

        with self._explained(name):
            if not isinstance(hub.try_to_load_from_cache(self.id, name, None, self.revision), str):
                # With no network this fails at once, where a download would try for half a minute.
                url = hub.hf_hub_url(self.id, name, revision=self.revision)
                hub.get_hf_file_metadata(url, timeout=PATIENCE)
            path = Path(hub.hf_hub_download(self.id, name, revision=self.revision))
        self.revision = path.parent.name
        return path

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        from huggingface_hub import errors
        from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

        missing = f"{self.id}: no such file or folder, and"
        try:
            yield
        except errors.GatedRepoError as error:
            raise SprigError(
                f"{self.id} is gated: accept its terms on the Hub, and run `hf auth login`"
            ) from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise SprigError(
                f"{missing} no such model on the Hugging Face Hub (for a private one, run "
                "`hf auth login`)"
            ) from error
        except errors.RevisionNotFoundError as error:
            raise SprigError(f"{self.id} has no revision {self.revision}") from error
        except errors.RemoteEntryNotFoundError as error:
            raise SprigError(f"{self.id} has no {name}, so it is no SPRIG model") from error
        except (httpx.HTTPError, errors.EntryNotFoundError, errors.OfflineModeIsEnabled) as error:
            cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
            raise SprigError(
                f"{missing} the Hugging Face Hub could not be asked for a model of that name "
                f"({cause})"
            ) from error
