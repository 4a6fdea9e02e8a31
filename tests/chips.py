"""A small technology, and DEF files for it. A gcell is 1,500 units, or 1.5 microns, and has 15 tracks on each layer."""

from pathlib import Path

import numpy as np

import gpuflow as gf

GCELL = 1500
LAYERS = ("m1", "m2", "m3", "m4", "m5")
_ROUTING = """LAYER {name}
  TYPE ROUTING ;
  DIRECTION {direction} ;
  PITCH 0.1 ;
  WIDTH 0.04 ;
  SPACING 0.04 ;
END {name}
LAYER v{number}
  TYPE CUT ;
END v{number}
"""
TECH = "VERSION 5.8 ;\nUNITS\n  DATABASE MICRONS 1000 ;\nEND UNITS\n"
TECH += "".join(
    _ROUTING.format(name=name, number=at + 1, direction=("HORIZONTAL", "VERTICAL")[at % 2])
    for at, name in enumerate(LAYERS)
)
TECH += """VIA via23 DEFAULT
  LAYER m2 ;
    RECT -0.1 -0.02 0.1 0.02 ;
  LAYER v2 ;
    RECT -0.02 -0.02 0.02 0.02 ;
  LAYER m3 ;
    RECT -0.02 -0.2 0.02 0.2 ;
END via23
END LIBRARY
"""
CELLS = """MACRO BUF
  CLASS CORE ;
  ORIGIN 0 0 ;
  SIZE 0.4 BY 0.6 ;
  PIN A
    DIRECTION INPUT ;
    PORT
      LAYER m1 ;
        RECT 0.05 0.2 0.15 0.4 ;
    END
  END A
  PIN Y
    PORT
      LAYER m1 ;
        RECT 0.25 0.2 0.35 0.4 ;
    END
  END Y
END BUF
MACRO RAM
  CLASS BLOCK ;
  ORIGIN 1 0.5 ;
  SIZE 6 BY 4.5 ;
  PIN D[0]
    PORT
      LAYER m3 ;
        RECT -1 0.2 -0.8 0.3 ;
    END
  END D[0]
  OBS
    LAYER m1 ;
      RECT -1 -0.5 5 4 ;
    LAYER m3 ;
      RECT -0.7 -0.5 5 4 ;
  END
END RAM
END LIBRARY
"""


def def_text(cells=(), nets=(), *, size=(10, 8), origin=(0, 0), extra=0, **sections):
    """`cells` and `nets` are entries without their `-` and `;`, and so are the `sections`, such as `pins`."""
    x0, y0 = origin
    lines = ["VERSION 5.8 ;", "DESIGN top ;", "UNITS DISTANCE MICRONS 1000 ;"]
    lines += [f"DIEAREA ( {x0} {y0} ) ( {x0 + size[0] * GCELL + extra} {y0 + size[1] * GCELL + extra} ) ;"]
    for axis, start, count in zip("XY", origin, size, strict=True):
        lines += [f"TRACKS {axis} {start + 50} DO {15 * count + extra // 100} STEP 100 LAYER {' '.join(LAYERS)} ;"]
    for name, entries in {"components": cells, **sections, "nets": nets}.items():
        lines += [f"{name.upper()} {len(entries)} ;", *(f"  - {entry} ;" for entry in entries), f"END {name.upper()}"]
    return "\n".join([*lines, "END DESIGN\n"])


def buffer(name, x, y):
    """A buffer in the middle of a gcell."""
    return f"{name} BUF + PLACED ( {x * GCELL + 500} {y * GCELL + 500} ) N"


def io_pin(name, layer, x, y, net=None):
    place = f"( {x * GCELL + 700} {y * GCELL + 700} )"
    return f"{name} + NET {net or name} + LAYER {layer} ( -20 -20 ) ( 20 20 ) + FIXED {place} N"


def random_netlist(count, size, seed=0, reach=4):
    """The gcell of each buffer, and nets of 2 to 4 nearby buffers. Every tenth net is a clock."""
    random, places, nets = np.random.default_rng(seed), [], []
    for net in range(count):
        center, first = random.integers(size), len(places)
        for _ in range(random.integers(2, 5)):
            places.append((center + random.integers(-reach, reach + 1, 2)).clip(0, np.array(size) - 1).tolist())
        pins = " ".join(f"( c{cell} {'Y' if cell == first else 'A'} )" for cell in range(first, len(places)))
        nets.append(f"n{net} {pins}" + " + USE CLOCK" * (net % 10 == 0))
    return places, nets


def placed(places, nets, size, **sections):
    return def_text([buffer(f"c{at}", *place) for at, place in enumerate(places)], nets, size=size, **sections)


def save(folder, text, *, tech=TECH, cells=CELLS):
    """The paths of the two LEF files and of the DEF file."""
    paths = [Path(folder, name) for name in ("tech.lef", "cells.lef", "top.def")]
    for path, content in zip(paths, (tech, cells, text), strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return paths


def read(folder, text, *, tech=TECH, cells=CELLS, **options):
    return gf.read_design(*save(folder, text, tech=tech, cells=cells), **options)


def parse_guides(path):
    """For each net, its `(x0, y0, x1, y1, layer)`. The syntax is held to what OpenROAD's `read_guides` takes."""
    guides, lines = {}, iter(Path(path).read_text().split("\n")[:-1])
    for name in lines:
        assert name not in guides
        assert next(lines) == "("
        guides[name] = []
        for line in iter(lines.__next__, ")"):
            x0, y0, x1, y1, layer = line.split(" ")
            guides[name].append((int(x0), int(y0), int(x1), int(y1), layer))
    return guides


TWO = [buffer("a", 1, 2), buffer("b", 4, 2)]
VIAS = [
    "pads + RECT m2 ( -100 -20 ) ( 100 20 ) + RECT v2 + MASK 1 ( -9 -9 ) ( 9 9 )"
    " + POLYGON m3 ( -20 -200 ) ( 20 * ) ( * 200 ) ( -20 * )",
    "made + VIARULE any + CUTSIZE 20 40 + LAYERS m2 v2 m3 + CUTSPACING 20 60 + ENCLOSURE 90 -100 10 80 + ROWCOL 3 1",
]
FULL = def_text(
    [*TWO, "ram RAM + FIXED ( 6000 6000 ) FN"],
    [
        "n ( a Y ) ( b A ) ( PIN n ) + USE CLOCK",
        "d ( b Y ) ( ram D[0] )",
        "done ( a A ) + ROUTED m2 ( 100 100 0 ) ( * 900 ) via23 ( 2000 * ) NEW m3 ( 50 50 ) RECT ( 0 0 90 90 )",
    ],
    vias=VIAS,
    pins=[io_pin("n", "m2", 0, 0)],
    blockages=["LAYER m4 RECT ( 0 0 ) ( 900 900 )"],
    specialnets=[
        "VDD ( * VDD ) + USE POWER + ROUTED m4 200 + SHAPE STRIPE ( 900 0 ) ( * 9000 ) made DO 2 BY 1 STEP 500 0"
    ],
)
