"""The order in which effort 0 colors the vertices. Both back ends follow it, so their colors are identical.

Larger degrees come first. Among equal degrees:

- Hubs, from `HUB_DEGREE` neighbors on, go by a hash of their id.
- The others go by their id with its bits reversed, which is the red-black order of numerical codes carried on to every
  scale. Along any fixed stride of ids it rises and falls in turn, so meshes have short chains of dependent vertices,
  and need fewer colors than under a hash. The bits are reversed within three fields, so that a warp's 32 vertices, and
  the `2**RUN_BITS` around them, stay together in memory.

The seed's `salt` flips bits of the id first.
"""

HUB_DEGREE = 32
LANE_BITS = 5
RUN_BITS = 8


def salt_of(seed: int) -> int:
    """31 bits that depend on every bit of a 64-bit seed."""
    return (seed * 0x9E3779B97F4A7C15 % 2**64) >> 33


def id_bits(vertices: int) -> int:
    """The order runs through all ids of so many bits, and skips those that are no vertex."""
    return max((vertices - 1).bit_length(), RUN_BITS + 1)
