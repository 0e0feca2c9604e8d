"""A pure model of HTCondor's negotiator: which idle jobs a cycle starts, and where.

`cycle.negotiate` takes a `PoolModel` and gives the next one. A forecast runs the same
`NegotiationCycle` on `CycleSlots` of its own.
"""
