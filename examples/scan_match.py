"""Finds a robot's pose, by laying a range scan over a map of distances to the nearest wall.

Each point of the scan costs one read of the map. Both are run-time data.
"""

import numpy as np

import spso

CELLS, CELL_SIZE = 64, 0.1  # along each side of the map, and in metres
TRUE_POSE = np.array([3, 2.5, 0.2])
BOUNDS = [(2, 4), (2, 4), (-0.5, 0.5)]


def rotation(heading):
    """For points in rows."""
    return np.array([[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]])


def mean_distance(pose, points, grid):
    placed = points @ rotation(pose[2]) + pose[:2]
    row, column = np.clip((placed / CELL_SIZE).astype(int), 0, CELLS - 1).T
    return grid[row, column].mean()


def room(seed=0):
    """The map of a square room with a partition, and a simulated scan of 180 points in it."""
    cells = np.indices((CELLS, CELLS)).reshape(2, -1).T
    row, column = cells.T
    is_outer = abs(cells - 32).max(axis=1) == 24
    walls = cells[is_outer | ((row == 32) & (column >= 8) & (column < 32))]
    grid = CELL_SIZE * np.linalg.norm(cells[:, None] - walls, axis=2).min(axis=1)
    hits = CELL_SIZE * (np.random.default_rng(seed).choice(walls, 180) + 0.5)
    points = (hits - TRUE_POSE[:2]) @ rotation(-TRUE_POSE[2])
    return {"points": points, "grid": grid.reshape(CELLS, CELLS)}


problem = spso.Problem(mean_distance, BOUNDS, data=room())

if __name__ == "__main__":
    result = spso.Design(problem).run(iterations=100)
    print(f"found {np.round(result.x, 2)} for {TRUE_POSE}")
