"""Each peer's fastest usual form of a cell, as a call with its inputs made beforehand.

A builder returns None where its library does not offer the function. The libraries are imported
on first use, so a run that leaves one out needs neither its start-up time nor its presence.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import numpy_lines
from .cells import Array, Cell, Shape
from .processes import cpu_count
from .timing import Call


def _numpy(cell: Cell) -> Call:
    arrays, options = cell.inputs()
    return partial(getattr(numpy_lines, cell.function), *arrays, *options.values())


def _scipy(cell: Cell) -> Call | None:
    import scipy.special

    if "cross_entropy" in cell.function:
        return None
    arrays, options = cell.inputs()
    name = "expit" if cell.function == "sigmoid" else cell.function
    return partial(getattr(scipy.special, name), *arrays, *options.values())


def _classes_second(x: Array, target: Array, axis: int) -> tuple[Array, Array]:
    """The (batch, classes) or (batch, classes, rest) form that PyTorch's and ONNX's losses take."""
    axis %= x.ndim
    batch, rest = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    tail = (rest,) if rest > 1 else ()
    return x.reshape(batch, x.shape[axis], *tail), target.reshape(batch, *tail)


def _torch(cell: Cell, reuse_output: bool = False) -> Call:
    import torch

    from .torch_lines import with_grad

    torch.set_num_threads(cpu_count())
    arrays, options = cell.inputs()
    if cell.function.startswith("cross_entropy"):
        arrays = _classes_second(*arrays, **options)
    # A tensor cannot have negative strides.
    x, *target = (torch.from_numpy(a.copy() if min(a.strides) < 0 else a) for a in arrays)
    if not target:
        out = {"out": torch.empty(x.shape, dtype=x.dtype)} if reuse_output else {}
        return partial(getattr(torch, cell.function), x, *options.values(), **out)
    loss = torch.nn.functional.cross_entropy
    if cell.function == "cross_entropy":
        return partial(loss, x, *target)
    if cell.function == "binary_cross_entropy_and_grad":
        loss = torch.nn.functional.binary_cross_entropy_with_logits
    x.requires_grad_()
    return lambda: with_grad(loss(x, *target), x)


def _jax(cell: Cell) -> Call:
    from .jax_lines import awaited, jax, jnp

    def cross_entropy(x: Any, target: Any, axis: int) -> Any:
        picked = jnp.take_along_axis(x, jnp.expand_dims(target, axis), axis).squeeze(axis)
        return (jax.nn.logsumexp(x, axis) - picked).mean()

    def binary_cross_entropy(x: Any, target: Any) -> Any:
        return (jax.nn.softplus(x) - x * target).mean()

    losses = {
        "cross_entropy": cross_entropy,
        "cross_entropy_and_grad": jax.value_and_grad(cross_entropy),
        "binary_cross_entropy_and_grad": jax.value_and_grad(binary_cross_entropy),
    }
    arrays, options = cell.inputs()
    function = losses.get(cell.function) or getattr(jax.nn, cell.function)
    call = partial(jax.jit(partial(function, **options)), *map(jnp.asarray, arrays))
    if cell.function.endswith("_and_grad"):
        return lambda: awaited(call())
    return lambda: call().block_until_ready()


def _onnxruntime(cell: Cell) -> Call | None:
    import onnxruntime
    from onnx import helper

    if cell.function == "sigmoid" or cell.function.endswith("_and_grad"):
        return None  # It has no gradients, and its sigmoid is 0 at -19.
    arrays, options = cell.inputs()
    if cell.function == "cross_entropy":
        arrays = _classes_second(*arrays, **options)
    operator, attributes = {
        "softmax": ("Softmax", options),
        "log_softmax": ("LogSoftmax", options),
        "logsumexp": ("ReduceLogSumExp", {"axes": [options["axis"]], "keepdims": 0}),
        "cross_entropy": ("SoftmaxCrossEntropyLoss", {}),
    }[cell.function]
    feed = {f"input{i}": np.ascontiguousarray(a) for i, a in enumerate(arrays)}
    element = helper.np_dtype_to_tensor_dtype
    graph = helper.make_graph(
        [helper.make_node(operator, list(feed), ["result"], **attributes)],
        cell.function,
        [helper.make_tensor_value_info(k, element(a.dtype), a.shape) for k, a in feed.items()],
        [helper.make_tensor_value_info("result", element(arrays[0].dtype), None)],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = cpu_count()
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    # run() reads the arrays in place, and measures faster than run_with_ort_values().
    return lambda: session.run(["result"], feed)[0]


def _softmax_model(shape: tuple[int, ...]) -> bytes:
    """A LiteRT model of one float32 softmax operator."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    def record(kind: type, **fields: Any) -> Any:
        made = kind()
        vars(made).update(fields)
        return made

    code = schema.BuiltinOperator.SOFTMAX
    ends = {"inputs": [0], "outputs": [1]}
    operator = record(
        schema.OperatorT,
        builtinOptionsType=schema.BuiltinOptions.SoftmaxOptions,
        builtinOptions=record(schema.SoftmaxOptionsT, beta=1.0),
        **ends,
    )
    tensors = [
        record(schema.TensorT, name=name, shape=list(shape), type=schema.TensorType.FLOAT32)
        for name in ("logits", "probs")
    ]
    model = record(
        schema.ModelT,
        version=3,
        operatorCodes=[record(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[record(schema.SubGraphT, tensors=tensors, operators=[operator], **ends)],
        buffers=[schema.BufferT()],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _litert(cell: Cell) -> Call | None:
    from ai_edge_litert.interpreter import Interpreter

    if (cell.function, cell.dtype, Shape.parse(cell.shape).axis) != ("softmax", "float32", -1):
        return None  # The one function that it hands to XNNPACK.
    (x,), _ = cell.inputs()
    interpreter = Interpreter(model_content=_softmax_model(x.shape), num_threads=cpu_count())
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, np.ascontiguousarray(x))
    read_output = interpreter.tensor(1)

    def invoke() -> Call:
        interpreter.invoke()
        return read_output  # Only the check calls this, so fetching the result is not timed.

    return invoke


def torch_with_out(cell: Cell) -> Call:
    return _torch(cell, reuse_output=True)


PEERS: dict[str, Callable[[Cell], Call | None]] = {
    "NumPy": _numpy,
    "SciPy": _scipy,
    "PyTorch": _torch,
    "JAX": _jax,
    "onnxruntime": _onnxruntime,
    "LiteRT": _litert,
}
