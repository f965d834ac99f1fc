"""Render a kernel as CUDA C++, with one event (or one worker of its team) in each thread."""

import math

from partonic_kernels.backends import cuda_tally
from partonic_kernels.ir import BOOL, F32, F64, I32, I64, U8, U32, U64, DType, Kernel, Value

_TYPES = {
    F64: "double",
    F32: "float",
    I64: "long long",
    I32: "int",
    U64: "unsigned long long",
    U32: "unsigned",
    U8: "unsigned char",
    BOOL: "bool",
}
_EXPRESSIONS = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} / {}",
    "quot": "{} / {}",
    "rem": "{} % {}",
    "and": "{} & {}",
    "or": "{} | {}",
    "xor": "{} ^ {}",
    "shl": "{} << {}",
    "shr": "{} >> {}",
    "lt": "{} < {}",
    "le": "{} <= {}",
    "eq": "{} == {}",
    "neg": "-{}",
    "abs": "fabs({})",
    "sqrt": "sqrt({})",
    "rsqrt": "rsqrt({})",
    "floor": "floor({})",
    "select": "{} ? {} : {}",
    "rmul": "rounded_product({}, {})",
    "cast": "{}",
    "get": "{}",
    "local_load": "{}[{}]",
    "counter": "{}",
    "variable": "{}",
}
_PRELUDE = """
template <class To, class From> __device__ __forceinline__ To bitcast(From x) {
  To y;
  memcpy(&y, &x, sizeof y);
  return y;
}
__device__ __forceinline__ double rounded_product(double a, double b) { return __dmul_rn(a, b); }
__device__ __forceinline__ float rounded_product(float a, float b) { return __fmul_rn(a, b); }
"""


def _literal(number: float, dtype: DType) -> str:
    if not dtype.is_float:
        text = f"{int(number)}{'ll' if dtype.is_signed else 'ull'}"
    elif math.isfinite(number):
        text = number.hex()
    else:
        bits = "0x7fc00000" if math.isnan(number) else "0x7f800000"
        text = f"{'-' if number < 0 else ''}bitcast<float>({bits})"
    return f"({_TYPES[dtype]})({text})"


def render(kernel: Kernel) -> str:
    """The function `<name>(size, tally, arguments...)`."""
    return _Renderer(kernel).module()


class _Renderer:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.lines: list[str] = []
        self.numbers: dict[int, int] = {}

    def name(self, node: Value) -> str:
        if node.op == "const":
            return _literal(node.attr, node.dtype)
        if node.op == "argument":
            return f"a{node.attr}"
        if node.op in ("index", "size", "copy", "worker"):
            return node.op
        return f"v{self.numbers.setdefault(node.id, len(self.numbers))}"

    def module(self) -> str:
        kernel = self.kernel
        parameters = ["const long long size", "double2* tally"]
        for position, argument in enumerate(kernel.arguments):
            kind, name = _TYPES[argument.dtype], f"a{position}"
            if argument.role != "output":
                kind = f"const {kind}"
            parameters.append(
                f"{kind} {name}" if argument.role == "scalar" else f"{kind}* __restrict__ {name}"
            )
            if argument.layout == "aligned":
                self.lines.append(f"{name} = ({kind}*)__builtin_assume_aligned({name}, 16);")
        opening, closing = self.frame()
        self.lines.append(opening)
        self.block(kernel.body)
        bounds = f"__launch_bounds__({kernel.threads}, {kernel.resident_blocks})"
        header = f'extern "C" __global__ void {bounds} partonic_{kernel.name}({", ".join(parameters)}) {{'
        helpers = cuda_tally.FILL if kernel.tally_bins else ""
        return "\n".join([_PRELUDE, helpers, header, *self.lines, closing, "}"])

    def frame(self) -> tuple[str, str]:
        """The code around the body, which defines `index` and `active`.

        Where threads wait for each other, those past the end repeat the last event and store nothing.
        """
        kernel, team = self.kernel, self.kernel.team
        if kernel.tally_bins:
            return cuda_tally.frame(kernel.tally_bins, kernel.threads)
        if team is None:
            opening = f"""
                const long long index = blockIdx.x * {kernel.threads}ll + threadIdx.x;
                const bool active = true;
                if (index >= size) return;"""
            return opening, ""
        cell = f"{_TYPES[kernel.scratch_memory.dtype if kernel.scratch_memory else F64]}2"
        opening = f"""
            extern __shared__ {cell} shared[];
            const int lane = threadIdx.x % {team.lanes}, worker = threadIdx.x / {team.lanes};
            {cell}* scratch = shared + lane;
            const unsigned long long place = blockIdx.x * {team.lanes}ull + lane;
            const bool active = place / {team.copies} < size;
            const long long index = active ? place / {team.copies} : size - 1;
            const int copy = place % {team.copies};"""
        return opening, ""

    def block(self, nodes: list[Value]) -> None:
        for node in nodes:
            self.lines.append(self.statement(node, [self.name(arg) for arg in node.args]))
            if node.body is not None:
                self.block(node.body)
                self.lines.append("}")

    def scratch(self, node: Value, cell: str) -> str:
        assert self.kernel.team is not None
        return (
            f"(scratch + {cell} * {self.kernel.team.lanes})[{node.attr // 2 * self.kernel.team.lanes}]."
            + ("xy"[node.attr % 2])
        )

    def statement(self, node: Value, args: list[str]) -> str:
        kind = _TYPES[node.dtype]
        match node.op:
            case "store":
                return f"if (active) a{node.attr}[{args[0]}] = {args[1]};"
            case "scratch_store":
                return f"{self.scratch(node, args[0])} = {args[1]};"
            case "local":
                return f"{kind} {self.name(node)}[{node.attr}];"
            case "local_store":
                return f"{args[0]}[{args[1]}] = {args[2]};"
            case "set":
                return f"{args[0]} = {args[1]};"
            case "fill":
                return f"fill<{self.kernel.tally_bins}>(bins, {args[0]}, {args[1]}, active && {args[2]});"
            case "barrier":
                return "__syncthreads();"
            case "when":
                return f"if ({args[0]}) {{"
            case "loop":
                first, step, counter = "0", 1, self.name(node)
                if node.attr is not None and self.kernel.team is not None:
                    step = self.kernel.team.workers
                    first = f"(worker + {-node.attr % step}u) % {step}"
                turns = f"int {counter} = {first}; {counter} < {args[0]}; {counter} += {step}"
                return f"#pragma unroll 1\nfor ({turns}) {{"
            case "load":
                value = f"a{node.attr}[{args[0]}]"
            case "load_four":
                return f"const {kind}* {self.name(node)} = a{node.attr} + {args[0]};"
            case "one_of_four":
                value = f"{args[0]}[{node.attr}]"
            case "scratch_load":
                value = self.scratch(node, args[0])
            case "bitcast":
                value = f"bitcast<{kind}>({args[0]})"
            case _:
                value = _EXPRESSIONS[node.op].format(*args)
        return f"{kind} {self.name(node)} = {value};"
