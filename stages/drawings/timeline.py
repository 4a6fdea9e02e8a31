"""The picture of a batch: which stage ran when, on which worker and stream."""

from typing import Any

import numpy as np

from gpuflow.engine.batch.results import Results
from gpuflow.errors import InputError
from gpuflow.stages.plot import plot

_BAR_HEIGHT = 0.8


@plot.register(Results)
def draw_timeline(results: Results, figure: Any) -> None:  # type: ignore[type-arg]
    from matplotlib import colormaps
    from matplotlib.collections import PolyCollection

    timings = results.timings.sort_by("start").to_pydict()
    if not timings["item"]:
        raise InputError(f"there is no timeline, for no stage ran to its end: {results!r}")
    places = list(zip(timings["worker"], timings["stream"], strict=True))
    lanes = {place: lane for lane, place in enumerate(sorted(set(places)))}
    begins, stages = np.array(timings["start"]), np.array(timings["stage"])
    ends, middles = begins + timings["seconds"], np.array([lanes[place] for place in places])
    tops, bottoms = middles - _BAR_HEIGHT / 2, middles + _BAR_HEIGHT / 2
    corners = np.array([(begins, tops), (ends, tops), (ends, bottoms), (begins, bottoms)]).transpose(2, 0, 1)

    figure.set_size_inches(11, min(2 + 0.35 * len(lanes), 20))
    panel = figure.subplots()
    names = list(dict.fromkeys(timings["stage"]))
    shades = colormaps["tab10" if len(names) <= 10 else "tab20"]
    bars = [
        panel.add_collection(PolyCollection(corners[stages == name], facecolors=shades(at % shades.N), linewidths=0))
        for at, name in enumerate(names)
    ]
    kind = "stream" if "cuda" in timings["device"] else "thread"
    panel.set_yticks(range(len(lanes)), [f"{worker}, {kind} {stream}" for worker, stream in lanes], parse_math=False)
    panel.set(xlabel="seconds", xlim=(0, ends.max()), ylim=(len(lanes) - 0.5, -0.5))
    figure.legend(bars, names, loc="outside lower center", ncols=5)
    figure.suptitle(f"{len(results):,} items in {ends.max():.3g} s")
