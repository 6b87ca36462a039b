"""Sums vectors of several sizes over all MPI ranks, and checks every element."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
for count in (1, 1000, 131072):
    mine = array("q", range(world.rank, world.rank + count))
    sums = array("q", bytes(8 * count))
    world.Allreduce(mine, sums)
    first = sum(range(world.size))
    assert sums == array("q", range(first, first + world.size * count, world.size))
print(f"{MPI.Get_processor_name()}: the sums are right")
