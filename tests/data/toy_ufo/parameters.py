from .object_library import CouplingOrder, Function, Parameter


def external(name, block, code, value):
    return Parameter(name=name, nature="external", value=value, lhablock=block, lhacode=[code])


def internal(name, value):
    return Parameter(name=name, nature="internal", value=value)


CouplingOrder(name="QCD", expansion_order=99, hierarchy=1)
CouplingOrder(name="NP", expansion_order=2, hierarchy=2)
Function(name="sec", arguments=("z",), expr="1./cmath.cos(z.real)")

ZERO = internal("ZERO", "0.0")
MS = external("MS", "MASS", 9000001, 500.0)
WS = external("WS", "DECAY", 9000001, 5.0)
MX = external("MX", "MASS", 1000022, 100.0)
MHeavy = external("MHeavy", "MASS", 39, 800.0)
external("aS", "SMINPUTS", 3, 0.118)
external("yu", "TOY", 1, 0.3)
external("yx", "TOY", 2, 0.7)
external("Lambda", "TOY", 3, 2000.0)
external("exotic", "TOY", 4, 0.5)
internal("G", "2*cmath.sqrt(aS)*cmath.sqrt(cmath.pi)")
internal("cg", "G**2*sec(0)/Lambda")
internal("unused", "1/exotic")
