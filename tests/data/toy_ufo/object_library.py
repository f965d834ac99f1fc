from collections import defaultdict

registry = defaultdict(list)


class Object:
    def __init__(self, **attributes):
        vars(self).update(attributes)
        registry[type(self).__name__].append(self)


class Particle(Object):
    def anti(self):
        names = {"name": self.antiname, "antiname": self.name}
        colour = self.color if self.color in (1, 8) else -self.color
        return Particle(
            **vars(self) | names | {"pdg_code": -self.pdg_code, "charge": -self.charge, "color": colour}
        )


Parameter, Coupling, Lorentz, Vertex, CouplingOrder, Function = (
    type(name, (Object,), {})
    for name in ("Parameter", "Coupling", "Lorentz", "Vertex", "CouplingOrder", "Function")
)
