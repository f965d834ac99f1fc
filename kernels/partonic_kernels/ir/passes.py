"""Analyses of a finished graph."""

from collections.abc import Iterator

from partonic_kernels.ir.graph import Graph, Value

_EFFECTS = frozenset({"store", "local_store", "scratch_store", "set", "fill", "barrier", "loop", "when"})
_ARITHMETIC = frozenset({"add", "sub", "mul", "rmul", "div", "sqrt", "rsqrt"})


def walk(block: list[Value]) -> Iterator[Value]:
    """Every node, in the order of execution."""
    for node in block:
        yield node
        if node.body is not None:
            yield from walk(node.body)


def prune(graph: Graph) -> None:
    """Drop every node that no effect depends on. The graph must not be extended afterwards."""
    live: set[int] = set()

    def sweep(block: list[Value]) -> None:
        kept = []
        for node in reversed(block):
            if node.id in live or node.op in _EFFECTS:
                if node.body is not None:
                    sweep(node.body)
                live.update(arg.id for arg in node.args)
                kept.append(node)
        block[:] = reversed(kept)

    sweep(graph.body)


def count_flops(block: list[Value]) -> int:
    """Floating-point operations of one event in a pruned block. A loop of unknown length counts once."""
    total = 0
    for node in block:
        if node.body is not None:
            turns = node.args[0].attr if node.op == "loop" and node.args[0].op == "const" else 1
            total += turns * count_flops(node.body)
        elif node.op in _ARITHMETIC and node.dtype.is_float:
            total += 1
    return total
