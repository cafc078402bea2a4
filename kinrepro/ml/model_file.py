"""The model file: arrays and a JSON card in safetensors format, so that opening one runs no code."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from kinrepro.core.errors import UserError
from kinrepro.core.files import write_atomically
from kinrepro.io import limits

FORMAT_VERSION = 1
Arrays = dict[str, NDArray[Any]]


def write_model(path: Path, kind: str, card: dict[str, Any], arrays: Arrays) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, "card": card})
    contiguous_arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(save(contiguous_arrays, {"kinrepro": header}))


def read_model(path: Path, kind: str, read_arrays: bool = True) -> tuple[dict[str, Any], Arrays]:
    """The card and the arrays of a model whose `kind` is `detector` or `generator`."""
    limits.require_size(path, limits.MAX_MODEL_BYTES)
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["kinrepro"])
            if (version := header["format_version"]) > FORMAT_VERSION:
                raise UserError(f"{path}: written by a newer kinrepro (format {version}). Upgrade to open it")
            if header["kind"] != kind:
                raise UserError(f"{path}: a model of kind '{header['kind']}', expected '{kind}'")
            array_names = file.keys() if read_arrays else ()
            return header["card"], {name: file.get_tensor(name) for name in array_names}
    except SafetensorError, AttributeError, KeyError, RecursionError, TypeError, ValueError:
        raise UserError(f"{path}: not a kinrepro model, or damaged") from None
