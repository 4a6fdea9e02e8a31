"""The order in which effort 0 colors the vertices. Both back ends follow it, so their colors are identical.

Larger degrees come first. Among equal degrees:

- Hubs, with at least `HUB_DEGREE` neighbors, are ordered by a hash of their id.
- The others are ordered by their bit-reversed id, which is red-black ordering applied at every scale. Along any fixed
  stride of ids the rank alternately rises and falls, so meshes have short dependency chains, and need fewer colors than
  with a hash. Three bit fields are reversed separately, so that a warp's 32 vertices, and the `2**RUN_BITS` around
  them, stay close in memory.

The id is first XORed with the seed's `salt`.
"""

HUB_DEGREE = 32
LANE_BITS = 5
RUN_BITS = 8


def salt_of(seed: int) -> int:
    """31 bits that depend on every bit of a 64-bit seed."""
    return (seed * 0x9E3779B97F4A7C15 % 2**64) >> 33


def id_bits(vertices: int) -> int:
    """The order enumerates all ids of this many bits, and skips those beyond the last vertex."""
    return max((vertices - 1).bit_length(), RUN_BITS + 1)
