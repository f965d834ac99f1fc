"""Render a kernel as LLVM IR, with one event in each SIMD lane."""

import struct

from partonic_kernels.ir import BOOL, F32, F64, I32, I64, U8, DType, Kernel, Value
from partonic_kernels.ir.passes import walk

# How a value varies over the lanes. A consecutive one is held as the scalar of its first lane.
_UNIFORM, _CONSECUTIVE, _VARYING = range(3)

# The instructions for floating-point, signed and unsigned operands.
_BINARY = {
    "add": ("fadd contract", "add", "add"),
    "sub": ("fsub contract", "sub", "sub"),
    "mul": ("fmul contract", "mul", "mul"),
    "rmul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "", ""),
    "quot": ("", "sdiv", "udiv"),
    "rem": ("", "srem", "urem"),
    "and": ("", "and", "and"),
    "or": ("", "or", "or"),
    "xor": ("", "xor", "xor"),
    "shl": ("", "shl", "shl"),
    "shr": ("", "ashr", "lshr"),
    "lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"),
}
_INTRINSICS = {"sqrt": "sqrt", "rsqrt": "sqrt", "abs": "fabs", "floor": "floor"}


def _scalar_type(dtype: DType) -> str:
    return {F64: "double", F32: "float", BOOL: "i1"}.get(dtype, f"i{dtype.bits}")


def _literal(number: float, dtype: DType) -> str:
    if dtype.is_float:
        return f"0x{struct.pack('>d', number).hex()}"
    return str(bool(number)).lower() if dtype is BOOL else str(number)


def _conversion(old: DType, new: DType) -> str:
    old_bits = 1 if old is BOOL else old.bits
    if old.is_float and new.is_float:
        return "fpext" if new.bits > old_bits else "fptrunc"
    if old.is_float:
        return "fptosi" if new.is_signed else "fptoui"
    if new.is_float:
        return "sitofp" if old.is_signed else "uitofp"
    if new.bits > old_bits:
        return "sext" if old.is_signed else "zext"
    return "trunc" if new.bits < old_bits else "bitcast"


def render(kernel: Kernel, vector_bits: int) -> str:
    """The function `run(size, tally, scratch, arguments...)`. The tally has one spare bin for idle lanes."""
    types = [node.dtype for node in walk(kernel.body)]
    narrow = types.count(F32) > types.count(F64)
    return _Renderer(kernel, vector_bits // (32 if narrow else 64)).module()


class _Renderer:
    def __init__(self, kernel: Kernel, lanes: int) -> None:
        self.kernel = kernel
        self.lanes = lanes
        self.lines: list[str] = []
        self.allocations: list[str] = []
        self.declarations: dict[str, str] = {}
        self.names: dict[int, str] = {}
        self.shapes: dict[int, int] = {}
        self.mask = self.outermost_mask = ""

    def type(self, dtype: DType, vector: bool = True) -> str:
        return f"<{self.lanes} x {_scalar_type(dtype)}>" if vector else _scalar_type(dtype)

    def suffix(self, dtype: DType, vector: bool = True) -> str:
        element = f"{'f' if dtype.is_float else 'i'}{1 if dtype is BOOL else dtype.bits}"
        return f"v{self.lanes}{element}" if vector else element

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def call(self, result: str, function: str, *operands: tuple[str, str]) -> str:
        signature = ", ".join(kind for kind, _ in operands)
        self.declarations[function] = f"declare {result} @llvm.{function}({signature})"
        text = f"call {result} @llvm.{function}({', '.join(map(' '.join, operands))})"
        if result != "void":
            return self.emit(text)
        self.lines.append(text)
        return ""

    def allocate(self, kind: str) -> str:
        name = f"%cell{len(self.allocations)}"
        self.allocations.append(f"{name} = alloca {kind}")
        return name

    def shape(self, node: Value) -> int:
        return self.shapes.get(node.id, _UNIFORM)

    def scalar(self, node: Value) -> str:
        if node.op == "const":
            return _literal(node.attr, node.dtype)
        return f"%a{node.attr}" if node.op == "argument" else self.names[node.id]

    def spread(self, name: str, dtype: DType) -> str:
        kind = self.type(dtype)
        first = self.emit(f"insertelement {kind} poison, {_scalar_type(dtype)} {name}, i32 0")
        return self.emit(f"shufflevector {kind} {first}, {kind} poison, {self.type(I32)} zeroinitializer")

    def vector(self, node: Value) -> str:
        element = _scalar_type(node.dtype)
        if node.op == "const":
            return f"splat ({element} {self.scalar(node)})"
        if self.shape(node) == _VARYING:
            return self.names[node.id]
        same = self.spread(self.scalar(node), node.dtype)
        if self.shape(node) == _UNIFORM:
            return same
        return self.emit(f"add {self.type(node.dtype)} {same}, {self.steps(node.dtype)}")

    def steps(self, dtype: DType) -> str:
        return f"<{', '.join(f'{_scalar_type(dtype)} {lane}' for lane in range(self.lanes))}>"

    def define(self, node: Value, name: str, shape: int) -> None:
        self.names[node.id] = name
        self.shapes[node.id] = shape

    def module(self) -> str:
        kernel = self.kernel
        self.define(kernel.size, "%size", _UNIFORM)
        self.define(kernel.worker, "0", _UNIFORM)
        first, events = self.open_loop(I64, "%size")
        self.define(kernel.index, first, _CONSECUTIVE)
        self.mask = self.emit(
            f"icmp slt {self.type(I64)} {self.vector(kernel.index)}, {self.vector(kernel.size)}"
        )
        self.outermost_mask = self.mask
        copy, copies = self.open_loop(I32, str(kernel.team.copies if kernel.team else 1))
        self.define(kernel.copy, copy, _UNIFORM)
        self.block(kernel.body)
        self.close_loop(I32, copy, copies, 1)
        self.close_loop(I64, first, events, self.lanes)
        parameters = ["i64 %size", "ptr noalias %tally", "ptr noalias %scratch"]
        for position, argument in enumerate(kernel.arguments):
            kind = _scalar_type(argument.dtype) if argument.role == "scalar" else "ptr"
            parameters.append(f"{kind} %a{position}")
        header = f'define void @run({", ".join(parameters)}) nounwind "min-legal-vector-width"="512" {{'
        body = [header, *self.allocations, *self.lines, "ret void", "}", *self.declarations.values()]
        return "\n".join(body)

    def open_loop(self, dtype: DType, count: str) -> tuple[str, str]:
        kind = _scalar_type(dtype)
        cell = self.allocate(kind)
        label = cell[1:]
        self.lines += [f"store {kind} 0, ptr {cell}", f"br label %{label}.test", f"{label}.test:"]
        counter = self.emit(f"load {kind}, ptr {cell}")
        more = self.emit(f"icmp slt {kind} {counter}, {count}")
        self.lines += [f"br i1 {more}, label %{label}.body, label %{label}.end", f"{label}.body:"]
        return counter, label

    def close_loop(self, dtype: DType, counter: str, label: str, step: int) -> None:
        kind = _scalar_type(dtype)
        following = self.emit(f"add nsw {kind} {counter}, {step}")
        self.lines += [f"store {kind} {following}, ptr %{label}", f"br label %{label}.test", f"{label}.end:"]

    def block(self, nodes: list[Value]) -> None:
        for node in nodes:
            getattr(self, f"visit_{node.op}", self.arithmetic)(node)

    def arithmetic(self, node: Value) -> None:
        op, shapes = node.op, [self.shape(arg) for arg in node.args]
        shape = _VARYING if any(shapes) else _UNIFORM
        shifted = shapes == [_CONSECUTIVE, _UNIFORM] or (op == "add" and shapes == [_UNIFORM, _CONSECUTIVE])
        if op in ("add", "sub") and shifted:
            shape = _CONSECUTIVE
        vector = shape == _VARYING
        operands = [self.vector(arg) if vector else self.scalar(arg) for arg in node.args]
        old = node.args[-1].dtype
        kind, result = self.type(old, vector), self.type(node.dtype, vector)
        if op in ("quot", "rem") and shapes[1] != _UNIFORM:
            one = f"splat ({_scalar_type(old)} 1)"
            operands[1] = self.emit(
                f"select {self.type(BOOL)} {self.mask}, {kind} {operands[1]}, {kind} {one}"
            )
        if op in _BINARY:
            instruction = _BINARY[op][0 if old.is_float else 1 if old.is_signed else 2]
            name = self.emit(f"{instruction} {kind} {operands[0]}, {operands[1]}")
        elif op in _INTRINSICS:
            name = self.call(kind, f"{_INTRINSICS[op]}.{self.suffix(old, vector)}", (kind, operands[0]))
            if op == "rsqrt":
                name = self.emit(
                    f"fdiv {kind} {f'splat ({_scalar_type(old)} 1.0)' if vector else 1.0}, {name}"
                )
        elif op == "neg":
            name = self.emit(f"fneg contract {kind} {operands[0]}")
        elif op == "select":
            choices = f"{kind} {operands[1]}, {kind} {operands[2]}"
            name = self.emit(f"select {self.type(BOOL, vector)} {operands[0]}, {choices}")
        else:
            conversion = "bitcast" if op == "bitcast" else _conversion(old, node.dtype)
            name = self.emit(f"{conversion} {kind} {operands[0]} to {result}")
            if conversion in ("fptosi", "fptoui"):
                name = self.emit(f"freeze {result} {name}")
        self.define(node, name, shape)

    def pointer(self, dtype: DType, base: str, index: Value, vector: bool) -> str:
        name, kind = self.vector(index) if vector else self.scalar(index), self.type(index.dtype, vector)
        if not index.dtype.is_signed and index.dtype.bits < 64:
            name, kind = self.emit(f"zext {kind} {name} to {self.type(I64, vector)}"), self.type(I64, vector)
        return self.emit(f"getelementptr {_scalar_type(dtype)}, ptr {base}, {kind} {name}")

    def access(self, dtype: DType, pointer: str, scattered: bool, value: str | None = None) -> str:
        """Load, or store `value`, in the active lanes."""
        kind, rest = self.type(dtype), (("i32", "1"), (self.type(BOOL), self.mask))
        target = f"<{self.lanes} x ptr>" if scattered else "ptr", pointer
        overload = f"{self.suffix(dtype)}.{f'v{self.lanes}' if scattered else ''}p0"
        if value is None:
            function = f"masked.{'gather' if scattered else 'load'}.{overload}"
            return self.call(kind, function, target, *rest, (kind, "zeroinitializer"))
        function = f"masked.{'scatter' if scattered else 'store'}.{overload}"
        return self.call("void", function, (kind, value), target, *rest)

    def visit_load(self, node: Value) -> None:
        shape, stored = self.shape(node.args[0]), U8 if node.dtype is BOOL else node.dtype
        pointer = self.pointer(stored, f"%a{node.attr}", node.args[0], shape == _VARYING)
        kind = self.type(stored, shape != _UNIFORM)
        if shape == _UNIFORM:
            name = self.emit(f"load {kind}, ptr {pointer}, align 1")
        else:
            name = self.access(stored, pointer, shape == _VARYING)
        if node.dtype is BOOL:
            name = self.emit(f"icmp ne {kind} {name}, zeroinitializer")
        self.define(node, name, _UNIFORM if shape == _UNIFORM else _VARYING)

    def shuffle(self, kind: str, first: str, second: str, picks: range) -> str:
        mask = f"<{len(picks)} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"
        return self.emit(f"shufflevector {kind} {first}, {kind} {second}, {mask}")

    def visit_load_four(self, node: Value) -> None:
        """One long vector of the rows of all lanes. Idle lanes read the start of the array."""
        index, element = node.args[0], _scalar_type(node.dtype)
        kind = self.type(index.dtype)
        safe = f"{self.type(BOOL)} {self.mask}, {kind} {self.vector(index)}, {kind} zeroinitializer"
        safe, rows, width = self.emit(f"select {safe}"), [], 4
        for lane in range(self.lanes):
            start = f"{_scalar_type(index.dtype)} {self.emit(f'extractelement {kind} {safe}, i32 {lane}')}"
            pointer = self.emit(f"getelementptr {element}, ptr %a{node.attr}, {start}")
            rows.append(self.emit(f"load <4 x {element}>, ptr {pointer}, align 1"))
        while len(rows) > 1:
            pairs = zip(rows[::2], rows[1::2], strict=True)
            rows = [self.shuffle(f"<{width} x {element}>", a, b, range(2 * width)) for a, b in pairs]
            width *= 2
        self.names[node.id] = rows[0]

    def visit_one_of_four(self, node: Value) -> None:
        kind, picks = f"<{4 * self.lanes} x {_scalar_type(node.dtype)}>", range(node.attr, 4 * self.lanes, 4)
        self.define(node, self.shuffle(kind, self.scalar(node.args[0]), "poison", picks), _VARYING)

    def visit_store(self, node: Value) -> None:
        scattered, stored = self.shape(node.args[0]) != _CONSECUTIVE, U8 if node.dtype is BOOL else node.dtype
        pointer = self.pointer(stored, f"%a{node.attr}", node.args[0], scattered)
        value = self.vector(node.args[1])
        if node.dtype is BOOL:
            value = self.emit(f"zext {self.type(BOOL)} {value} to {self.type(stored)}")
        self.access(stored, pointer, scattered, value)

    def visit_local(self, node: Value) -> None:
        self.names[node.id] = self.allocate(f"[{node.attr} x {self.type(node.dtype)}]")

    def local_access(self, node: Value, value: str | None = None) -> str:
        cells, index = node.args[:2]
        row = f"getelementptr [{self.lanes} x {_scalar_type(node.dtype)}], ptr {self.scalar(cells)}"
        if self.shape(index) != _UNIFORM:
            places = f"{self.type(I32)} {self.vector(index)}, {self.type(I32)} {self.steps(I32)}"
            return self.access(node.dtype, self.emit(f"{row}, {places}"), True, value)
        pointer = self.emit(f"{row}, i32 {self.scalar(index)}")
        if value is None:
            return self.emit(f"load {self.type(node.dtype)}, ptr {pointer}")
        self.update(node.dtype, pointer, value)
        return ""

    def visit_local_load(self, node: Value) -> None:
        self.define(node, self.local_access(node), _VARYING)

    def visit_local_store(self, node: Value) -> None:
        self.local_access(node, self.vector(node.args[2]))

    def scratch_address(self, node: Value) -> str:
        if self.shape(node.args[0]) != _UNIFORM:
            raise ValueError("a scratch cell must be the same for all events")
        cell = (
            f"[2 x {self.type(node.dtype)}], ptr %scratch, i32 {self.scalar(node.args[0])}, i32 {node.attr}"
        )
        return self.emit(f"getelementptr {cell}")

    def visit_scratch_load(self, node: Value) -> None:
        self.define(
            node, self.emit(f"load {self.type(node.dtype)}, ptr {self.scratch_address(node)}"), _VARYING
        )

    def visit_scratch_store(self, node: Value) -> None:
        value, pointer = self.vector(node.args[1]), self.scratch_address(node)
        self.lines.append(f"store {self.type(node.dtype)} {value}, ptr {pointer}")

    def visit_barrier(self, node: Value) -> None:
        """A team of one never waits."""

    def visit_variable(self, node: Value) -> None:
        kind, initial = self.type(node.dtype), self.vector(node.args[0])
        self.names[node.id] = self.allocate(kind)
        self.lines.append(f"store {kind} {initial}, ptr {self.names[node.id]}")

    def visit_get(self, node: Value) -> None:
        self.define(
            node, self.emit(f"load {self.type(node.dtype)}, ptr {self.scalar(node.args[0])}"), _VARYING
        )

    def update(self, dtype: DType, cell: str, new: str) -> None:
        """Store to private memory, whose idle lanes matter only inside a masked block."""
        kind = self.type(dtype)
        if self.mask != self.outermost_mask:
            old = self.emit(f"load {kind}, ptr {cell}")
            new = self.emit(f"select {self.type(BOOL)} {self.mask}, {kind} {new}, {kind} {old}")
        self.lines.append(f"store {kind} {new}, ptr {cell}")

    def visit_set(self, node: Value) -> None:
        self.update(node.dtype, self.scalar(node.args[0]), self.vector(node.args[1]))

    def masked(self, condition: str, nodes: list[Value]) -> None:
        outer, kind = self.mask, self.type(BOOL)
        self.mask = self.emit(f"select {kind} {outer}, {kind} {condition}, {kind} zeroinitializer")
        some = self.call("i1", f"vector.reduce.or.{self.suffix(BOOL)}", (kind, self.mask))
        label = f"when{len(self.lines)}"
        self.lines += [f"br i1 {some}, label %{label}, label %{label}.end", f"{label}:"]
        self.block(nodes)
        self.lines += [f"br label %{label}.end", f"{label}.end:"]
        self.mask = outer

    def visit_when(self, node: Value) -> None:
        self.masked(self.vector(node.args[0]), node.body or [])

    def visit_loop(self, node: Value) -> None:
        count, kind = node.args[0], self.type(I32)
        uniform = self.shape(count) == _UNIFORM
        if uniform:
            longest = self.scalar(count)
        else:
            counts = f"{kind} {self.vector(count)}, {kind} zeroinitializer"
            counts = self.emit(f"select {self.type(BOOL)} {self.mask}, {counts}")
            longest = self.call("i32", f"vector.reduce.smax.{self.suffix(I32)}", (kind, counts))
        counter, label = self.open_loop(I32, longest)
        self.define(node, counter, _UNIFORM)
        if uniform:
            self.block(node.body or [])
        else:
            self.masked(self.emit(f"icmp slt {kind} {self.vector(node)}, {counts}"), node.body or [])
        self.close_loop(I32, counter, label, 1)

    def visit_counter(self, node: Value) -> None:
        self.define(node, self.scalar(node.args[0]), _UNIFORM)

    def visit_fill(self, node: Value) -> None:
        number, weight, wanted = map(self.vector, node.args)
        flags, integers = self.type(BOOL), self.type(I32)
        wanted = self.emit(f"select {flags} {self.mask}, {flags} {wanted}, {flags} zeroinitializer")
        spare = f"splat (i32 {self.kernel.tally_bins})"
        number = self.emit(f"select {flags} {wanted}, {integers} {number}, {integers} {spare}")
        square = self.emit(f"fmul {self.type(F64)} {weight}, {weight}")
        for lane in range(self.lanes):
            index = self.emit(f"extractelement {integers} {number}, i32 {lane}")
            pointer = self.emit(f"getelementptr <2 x double>, ptr %tally, i32 {index}")
            picks = f"<2 x i32> <i32 {lane}, i32 {self.lanes + lane}>"
            pair = self.emit(f"shufflevector {self.type(F64)} {weight}, {self.type(F64)} {square}, {picks}")
            old = self.emit(f"load <2 x double>, ptr {pointer}, align 8")
            new = self.emit(f"fadd <2 x double> {old}, {pair}")
            self.lines.append(f"store <2 x double> {new}, ptr {pointer}, align 8")
