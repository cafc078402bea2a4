"""Running a sequence of convolutions with LiteRT, which the tracker has already imported."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from kinrepro.core.arrays import Floats
from kinrepro.face.litert import open_interpreter, serialize_model


@dataclass(frozen=True)
class Convolution:
    """A 2D convolution. With a kernel as large as its input, it is a dense layer."""

    weight: Floats  # (output channels, kernel size, kernel size, input channels)
    bias: Floats
    stride: int = 1
    padding: int = 0


def compile_convolution_chain(layers: Sequence[Convolution], input_size: int) -> Callable[[Floats], Floats]:
    """The function from one (input_size, input_size, channels) array to the flattened output.

    A ReLU follows every layer but the last.
    """
    interpreter, lock = open_interpreter(_build_model(layers, input_size), 1), threading.Lock()
    [input_details], [output_details] = interpreter.get_input_details(), interpreter.get_output_details()

    def run_network(inputs: Floats) -> Floats:
        with lock:
            interpreter.set_tensor(input_details["index"], inputs.reshape(input_details["shape"]))
            interpreter.invoke()
            return interpreter.get_tensor(output_details["index"]).ravel()

    return run_network


def _build_model(layers: Sequence[Convolution], map_size: int) -> bytes:
    tensors, operators, buffers = [], [], [schema.BufferT()]  # buffer 0 marks a tensor with no data

    def add_variable(spatial_size: int, channel_count: int) -> int:
        tensors.append(schema.TensorT([1, spatial_size, spatial_size, channel_count]))
        return len(tensors) - 1

    def add_constant(values: NDArray[Any], tensor_type: int = schema.TensorType.FLOAT32) -> int:
        buffers.append(schema.BufferT(np.frombuffer(values.tobytes(), np.uint8)))
        tensors.append(schema.TensorT(values.shape, tensor_type, len(buffers) - 1))
        return len(tensors) - 1

    output_index = add_variable(map_size, layers[0].weight.shape[-1])
    for layer in layers:
        output_channels, kernel_size, _, input_channels = layer.weight.shape
        paddings = np.array([[0, 0], *[[layer.padding] * 2] * 2, [0, 0]], np.int32)
        padded_index = add_variable(map_size + 2 * layer.padding, input_channels)
        operators.append(
            schema.OperatorT(
                0, [output_index, add_constant(paddings, schema.TensorType.INT32)], [padded_index]
            )
        )
        map_size = (map_size + 2 * layer.padding - kernel_size) // layer.stride + 1
        output_index, is_last = add_variable(map_size, output_channels), layer is layers[-1]
        activation = schema.ActivationFunctionType.NONE if is_last else schema.ActivationFunctionType.RELU
        options = schema.Conv2DOptionsT(schema.Padding.VALID, layer.stride, layer.stride, activation)
        input_indices = [
            padded_index,
            *(add_constant(array.astype(np.float32)) for array in (layer.weight, layer.bias)),
        ]
        operators.append(
            schema.OperatorT(1, input_indices, [output_index], schema.BuiltinOptions.Conv2DOptions, options)
        )
    opcodes = schema.BuiltinOperator.PAD, schema.BuiltinOperator.CONV_2D
    operator_codes = [schema.OperatorCodeT(opcode, builtinCode=opcode) for opcode in opcodes]
    graph = schema.SubGraphT(tensors, [0], [output_index], operators)
    return serialize_model(schema.ModelT(3, operator_codes, [graph], buffers=buffers))
