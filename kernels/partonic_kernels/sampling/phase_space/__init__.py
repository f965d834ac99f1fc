"""Multi-channel phase space, as a recursion over subsets of the outgoing legs.

A point is made by a sequence of branchings, each of which parts a set of legs in two:

- With a hadron beam, clusters of legs are *emitted* one by one, each with a mass, a transverse momentum and a
  rapidity relative to what is left. The last cluster, the *core*, takes the recoil.
- A cluster of known momentum *splits* in two, by their masses, a light-cone fraction and an azimuth. With
  point-like beams, and in a decay, the whole final state is such a cluster.

A channel is one such sequence. Channels share their branchings, each with its own VEGAS grids, so the summed
density of all of them costs one step per branching: at most 3^n for n legs, however many diagrams there are.
The idea of a recursive density is that of Gleisberg and Hoeche, arXiv:0808.3674.
"""
