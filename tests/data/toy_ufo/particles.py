import parameters as Param
from object_library import Particle


def particle(pdg, name, antiname, spin, color, charge=0, mass=Param.ZERO, width=Param.ZERO, **options):
    numbers = {"spin": spin, "color": color, "charge": charge}
    return Particle(pdg_code=pdg, name=name, antiname=antiname, mass=mass, width=width, **numbers, **options)


G = particle(21, "G", "G", 3, 8)
ghG = particle(82, "ghG", "ghG~", -1, 8, GhostNumber=1)
ghGbar = ghG.anti()
G0 = particle(250, "G0", "G0", 1, 1, goldstone=True)
u = particle(2, "uq", "uq~", 2, 3, 2 / 3)
ubar = u.anti()
S = particle(9000001, "S0", "S0", 1, 1, mass=Param.MS, width=Param.WS)
X = particle(1000022, "Chi", "Chi", 2, 1, mass=Param.MX)
Y = particle(39, "Y2", "Y2", 5, 1, mass=Param.MHeavy)
six = particle(9000006, "Six", "Six~", 1, 6, 4 / 3, mass=Param.MHeavy)
sixbar = six.anti()
