"""Loading, serializing and optimizing LiteRT models."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

_stderr_lock = threading.Lock()


def open_interpreter(model_bytes: bytes, threads: int) -> Interpreter:
    with _suppress_stderr():
        interpreter = Interpreter(model_content=model_bytes, num_threads=threads)
        interpreter.allocate_tensors()
    return interpreter


def serialize_model(model: Any) -> bytes:
    """The FlatBuffer of a `schema.ModelT`."""
    import flatbuffers

    builder = flatbuffers.Builder(2**22)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def broadcast_prelu_slopes(model_bytes: bytes) -> bytes:
    """Tile each PReLU's slopes along the image width, so XNNPACK makes one call per row, not per pixel.

    The model's outputs are unchanged.
    """
    from ai_edge_litert import schema_py_generated as schema  # slow to import, and unused for short videos

    model = schema.ModelT.InitFromPackedBuf(model_bytes, 0)
    [graph] = model.subgraphs
    producers = {operator.outputs[0]: operator for operator in graph.operators}
    for operator in graph.operators:
        if model.operatorCodes[operator.opcodeIndex].deprecatedBuiltinCode == schema.BuiltinOperator.PRELU:
            activations, slopes = (graph.tensors[index] for index in operator.inputs)
            float16_slopes = graph.tensors[producers[operator.inputs[1]].inputs[0]]
            buffer = model.buffers[float16_slopes.buffer]
            buffer.data = np.tile(buffer.data, activations.shape[2])
            slopes.shape = float16_slopes.shape = [1, *activations.shape[2:].tolist()]
    return serialize_model(model)


@contextmanager
def _suppress_stderr() -> Iterator[None]:
    """Redirect file descriptor 2, to which LiteRT logs with no option to disable it."""
    # Without the lock, two threads could leave the descriptor redirected.
    with _stderr_lock, Path(os.devnull).open("w") as null_device:
        original_descriptor = os.dup(2)
        try:
            os.dup2(null_device.fileno(), 2)
            yield
        finally:
            os.dup2(original_descriptor, 2)
            os.close(original_descriptor)
