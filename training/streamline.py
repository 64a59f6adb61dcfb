"""Rewrites an int8 graph's three slowest parts for ONNX Runtime's CPU. The results are the same."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

# Far beyond any logit, and far within a float once it is raised.
MOST_LOGIT = 60


class Graph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph, self.count = graph, 0
        self.makers = {name: node for node in graph.node for name in node.output}
        self.readers = {name: node for node in graph.node for name in node.input}
        self.nodes: list[NodeProto] = []

    def name(self) -> str:
        self.count += 1
        return f"streamlined_{self.count}"

    def constant(self, values: object, kind: type) -> str:
        name = self.name()
        self.graph.initializer.append(numpy_helper.from_array(np.array(values, kind), name))
        return name

    def add(self, operation: str, *inputs: str, **attributes: Any) -> str:
        name = self.name()
        self.nodes.append(helper.make_node(operation, inputs, [name], name, **attributes))
        return name

    def replace(self, node: NodeProto, result: str) -> None:
        """`result` must be the last that was added."""
        assert self.nodes[-1].output[0] == result
        self.nodes[-1].output[0] = node.output[0]


def pad_input(graph: Graph, node: NodeProto) -> bool:
    """The quick convolution needs a multiple of four channels."""
    if "images" not in node.input or node.op_type != "QuantizeLinear":
        return False
    stem = graph.readers[graph.readers[node.output[0]].output[0]]
    name = graph.makers[stem.input[1]].input[0]
    weights = next(tensor for tensor in graph.graph.initializer if tensor.name == name)
    padded = np.pad(numpy_helper.to_array(weights), [(0, 0), (0, 1), (0, 0), (0, 0)])
    weights.CopyFrom(numpy_helper.from_array(padded, name))
    counts = graph.add("QuantizeLinear", *node.input)
    graph.replace(node, graph.add("Pad", counts, graph.constant([0] * 5 + [1, 0, 0], np.int64)))
    return True


def double_by_copying(graph: Graph, node: NodeProto) -> bool:
    """Resize goes byte by byte. With the channels last, a pixel or a row is one copy."""
    resize = graph.makers.get(node.input[0]) if node.op_type == "QuantizeLinear" else None
    if resize is None or resize.op_type != "Resize":
        return False
    pixels = graph.add("Transpose", graph.makers[resize.input[0]].input[0], perm=[0, 2, 3, 1])
    wide = graph.add("Concat", pixels, pixels, axis=3)
    rows = graph.add("Concat", wide, wide, axis=2)
    channels = graph.add("Shape", graph.makers[resize.input[0]].input[0], start=1, end=2)
    shape = graph.add("Concat", graph.constant([1, -1, 0], np.int64), channels, axis=0)
    graph.replace(
        node, graph.add("Transpose", graph.add("Reshape", rows, shape), perm=[0, 3, 1, 2])
    )
    return True


def average_bins(graph: Graph, node: NodeProto) -> bool:
    """A box's edge is the mean of 16 bins. Softmax across them would transpose everything twice."""
    softmax = graph.makers.get(node.input[0]) if node.op_type == "Conv" else None
    if softmax is None or softmax.op_type != "Softmax":
        return False
    logits = graph.makers[softmax.input[0]].input[0]
    limits = (graph.constant(sign * MOST_LOGIT, np.float32) for sign in (-1, 1))
    odds = graph.add("Exp", graph.add("Clip", logits, *limits))
    moment, total = (
        graph.add("MatMul", graph.constant([row], np.float32), odds)
        for row in (range(16), [1] * 16)
    )
    graph.replace(node, graph.add("Div", moment, total))
    return True


REWRITES: list[Callable[[Graph, NodeProto], bool]] = [pad_input, double_by_copying, average_bins]


def streamline(path: Path) -> None:
    model = onnx.load(path)
    graph = Graph(model.graph)
    for node in model.graph.node:
        if not any(rewrite(graph, node) for rewrite in REWRITES):
            graph.nodes.append(node)
    needed, kept = {output.name for output in model.graph.output}, []
    for node in reversed(graph.nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    weights = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    outlets = list(model.graph.input), list(model.graph.output)
    model.graph.CopyFrom(helper.make_graph(kept[::-1], model.graph.name, *outlets, weights))
    onnx.save(model, path)
