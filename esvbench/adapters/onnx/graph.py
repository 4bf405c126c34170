"""Following an ONNX graph's tensors to where they come from, and to where they go."""

from typing import Any

import onnx

# These change a tensor's type or shape, and not what it means.
_RESHAPING = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "ZipMap")


class Graph:
    def __init__(self, graph: Any) -> None:
        self._nodes = list(graph.node)
        self._producers = {name: node for node in graph.node for name in node.output}
        self.constants = {tensor.name: tensor for tensor in graph.initializer}

    def producer(self, tensor: str) -> Any:
        return self._producers.get(tensor)

    def origin(self, tensor: str) -> Any:
        """The node that computes the tensor's values; None for an input or a constant."""
        node = self.producer(tensor)
        while node is not None and node.op_type in _RESHAPING:
            node = self.producer(node.input[0])
        return node

    def classes(self, label: str) -> tuple[Any, ...] | None:
        """Those that the label is picked from. Classifiers further in may have their own."""
        node = self.origin(label)
        if node is None:
            return None
        if node.op_type in ("ArrayFeatureExtractor", "Gather") and node.input[0] in self.constants:
            return tuple(onnx.numpy_helper.to_array(self.constants[node.input[0]]).ravel().tolist())
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels"):
                return tuple(text.decode() for text in attribute.strings) or tuple(attribute.ints)
        return None

    def known_texts(self, tensor: str) -> set[str]:
        """The texts that the nodes behind an input look its values up in."""
        reached, texts = {tensor}, set[str]()
        for node in self._nodes:  # ONNX lists each node after those that feed it.
            if reached.intersection(node.input):
                lists = [one.strings for one in node.attribute if one.name in ("cats_strings", "keys_strings")]
                texts.update(text.decode() for strings in lists for text in strings)
                reached.update(node.output)
        return texts


def has_attribute(node: Any, name: str) -> bool:
    return any(attribute.name == name and attribute.floats for attribute in node.attribute)
