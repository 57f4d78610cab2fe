"""Keeping each node's PyTorch module path, and nothing else that exporters write into a graph."""

import ast
import re

import onnx_ir as ir

from targets.base.graph import MODULE_KEY

_SCOPES_KEY = "pkg.torch.onnx.name_scopes"


def keep_module_paths(model: ir.Model) -> None:
    """Stack traces and the like hold paths of the machine that exported, and differ from run to run."""
    for node in model.graph.all_nodes():
        path = node.metadata_props.get(MODULE_KEY) or _from_scopes(node) or _from_name(node.name or "")
        _clear(node, *node.outputs)
        if path:
            node.metadata_props[MODULE_KEY] = path
    for graph in model.graphs():
        _clear(graph, *graph.inputs, *graph.initializers.values())
    model.doc_string = None


def _clear(*items: ir.Node | ir.Value | ir.Graph) -> None:
    for item in items:
        item.metadata_props.clear()
        item.doc_string = None


def _from_scopes(node: ir.Node) -> str:
    """`torch.export` lists the enclosing modules and then the node: ['', 'layer1', 'layer1.0', 'conv2d']."""
    try:
        return str(ast.literal_eval(node.metadata_props[_SCOPES_KEY][:4096])[-2])
    except (KeyError, ValueError, SyntaxError, IndexError, TypeError):
        return ""


def _from_name(name: str) -> str:
    """The tracer calls a node `/layer1/layer1.0/conv1/Conv`: a numbered child repeats its parent's name."""
    if not name.startswith("/"):
        return ""
    path: list[str] = []
    for scope in name.split("/")[1:-1]:
        if path and re.fullmatch(rf"{re.escape(path[-1])}(\.\d+)+(_\d+)?", scope):
            path.pop()
        path.append(scope)
    return ".".join(path)
