"""Times Landlab's OverlandFlow on the problem of ../local_inertial.hcl, in milliseconds a step."""

import argparse
import json
import time

import numpy as np
from landlab import RasterModelGrid
from landlab.components import OverlandFlow

CELL = 10.0  # metres


def basin(size: int) -> OverlandFlow:
    """A mound of water in a closed basin with a wavy bed, wet everywhere."""
    grid = RasterModelGrid((size + 2, size + 2), xy_spacing=CELL, xy_of_lower_left=(-CELL, -CELL))
    grid.set_closed_boundaries_at_grid_edges(True, True, True, True)
    x, y, side = grid.x_of_node, grid.y_of_node, size * CELL
    bed = 0.2 * np.sin(x / 100) * np.cos(y / 100)
    level = 1 + 0.5 * np.exp(-50 * ((x / side - 0.5) ** 2 + (y / side - 0.5) ** 2))
    grid.add_field("topographic__elevation", bed, at="node")
    grid.add_field("surface_water__depth", level - bed, at="node")
    # The limiters of steep_slopes stay off, which is Landlab's fastest setting.
    return OverlandFlow(grid, mannings_n=0.03, theta=0.9, alpha=0.6, steep_slopes=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=512, help="cells along each side")
    parser.add_argument("--steps", type=int, default=10, help="steps in each timing")
    parser.add_argument("--repeats", type=int, default=5, help="timings, of which the best counts")
    options = parser.parse_args()

    flow = basin(options.size)
    flow.overland_flow()  # the first step also builds the tables of neighbours
    timings = []
    for _ in range(options.repeats):
        start = time.perf_counter()
        for _ in range(options.steps):
            flow.overland_flow()
        timings.append((time.perf_counter() - start) / options.steps)
    depth = flow.grid.at_node["surface_water__depth"][flow.grid.core_nodes]
    if not depth.min() > 0.5:
        raise SystemExit("the basin did not stay wet")
    print(json.dumps({"best_ms": 1000 * min(timings)}))


if __name__ == "__main__":
    main()
