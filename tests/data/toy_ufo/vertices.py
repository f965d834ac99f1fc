from . import particles as P
from .object_library import Coupling, Lorentz, Vertex, registry

THREE = "Metric(1,2)*(P(3,1) - P(3,2)) + Metric(2,3)*(P(1,2) - P(1,3)) + Metric(1,3)*(P(2,3) - P(2,1))"
SCALAR = "ProjM(2,1) + ProjP(2,1)"


def vertex(particles, color, lorentz, value, **order):
    coupling = Coupling(name=f"GC_{len(registry['Coupling'])}", value=value, order=order)
    Vertex(
        particles=particles, color=[color], lorentz=[Lorentz(structure=lorentz)], couplings={(0, 0): coupling}
    )


vertex([P.G, P.G, P.G], "f(1,2,3)", THREE, "-G", QCD=1)
vertex([P.ubar, P.u, P.G], "T(3,2,1)", "Gamma(3,2,1)", "complex(0,1)*G", QCD=1)
vertex([P.ghGbar, P.ghG, P.G], "f(1,2,3)", "P(3,2) + P(3,3)", "-G", QCD=1)
vertex([P.ubar, P.u, P.G0], "Identity(1,2)", "Gamma5(2,1)", "yu", NP=1)
vertex([P.ubar, P.u, P.S], "Identity(1,2)", SCALAR, "-complex(0,1)*yu", NP=1)
vertex([P.X, P.X, P.S], "1", SCALAR, "-complex(0,1)*yx", NP=1)
vertex(
    [P.G, P.G, P.S], "Identity(1,2)", "P(1,2)*P(2,1) - P(-1,1)*P(-1,2)*Metric(1,2)", "-complex(0,1)*cg", NP=1
)
vertex([P.G, P.G, P.G, P.S], "f(1,2,3)", THREE, "-G*cg", NP=1, QCD=1)
vertex([P.X, P.X, P.Y], "1", "P(1003,1)*Gamma(2003,2,1)", "exotic", NP=1)
vertex([P.u, P.u, P.sixbar], "K6(3,1,2)", SCALAR, "exotic", NP=1)
vertex([P.S, P.S, P.S], "1", "Dipole*P(-1,1)**2", "exotic", NP=1)
