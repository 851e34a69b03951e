"""The graph jigsaw: split the learned graph into regions, and rearrange them (section 2.2)."""

from itertools import combinations

import numpy as np

Regions = list[list[int]]
JigsawMemory = tuple[Regions, list[list[int]], int]
"""The regions in use, the graph that they came from, and the step when they may next change."""


def find_regions(neighbours: np.ndarray, count: int) -> Regions:
    """Split the graph into `count` regions by Girvan-Newman, numbered by their lowest nodes."""
    import networkx as nx  # slow to import, and scoring never needs it

    graph = nx.Graph()
    graph.add_nodes_from(range(len(neighbours)))
    graph.add_edges_from(
        (node, other) for node, row in enumerate(neighbours.tolist()) for other in sorted(row)
    )
    parts = list(nx.connected_components(graph))
    finer = nx.community.girvan_newman(graph)
    while len(parts) < count:
        parts = list(next(finer))
    while len(parts) > count:
        smallest, second, *others = sorted(parts, key=lambda part: (len(part), min(part)))
        parts = [smallest | second, *others]
    return sorted(sorted(part) for part in parts)


def densest_first(region: list[int], neighbours: np.ndarray) -> list[int]:
    """A region's nodes, ordered by how many edges join them to the rest of it."""
    linked = np.zeros((len(neighbours),) * 2, bool)
    np.put_along_axis(linked, neighbours, True, axis=1)
    density = (linked | linked.T)[np.ix_(region, region)].sum(axis=1)
    return [region[place] for place in np.argsort(-density, kind="stable")]


def puzzle_classes(kind: str, regions: int) -> int:
    """Class 0 is "nothing moved"; the rest are the pairs of regions, or the regions."""
    return 1 + (regions * (regions - 1) // 2 if kind == "inter" else regions)


def rearrange(
    neighbours: np.ndarray, regions: Regions, kind: str, answer: int, random: np.random.Generator
) -> np.ndarray:
    """The graph after the move that class `answer` stands for."""
    place = np.arange(len(neighbours))
    if answer and kind == "inter":
        pair = list(combinations(regions, 2))[answer - 1]
        for one, other in zip(*(densest_first(part, neighbours) for part in pair), strict=False):
            place[one], place[other] = other, one
    elif answer:
        order = random.permutation(regions[answer - 1])
        place[order] = np.roll(order, 1)  # a cycle, so that every node moves
    moved = np.empty_like(neighbours)
    moved[place] = place[neighbours]
    return moved


class PuzzleMaker:
    """Draws one puzzle a step."""

    # Girvan-Newman costs several training steps, so regions may lag the graph by this many.
    REFRESH_STEPS = 200

    def __init__(self, kind: str, count: int) -> None:
        self.kind, self.count = kind, count
        self.memory: JigsawMemory = ([], [], 0)

    def draw(
        self, neighbours: np.ndarray, step: int, random: np.random.Generator
    ) -> tuple[np.ndarray, int]:
        """The rearranged graph, and its class."""
        regions, known_graph, due = self.memory
        graph = np.sort(neighbours, axis=1)
        if step >= due and graph.tolist() != known_graph:
            regions = find_regions(graph, self.count)
            self.memory = (regions, graph.tolist(), step + self.REFRESH_STEPS)
        answer = int(random.integers(puzzle_classes(self.kind, self.count)))
        if self.kind == "intra" and answer and len(regions[answer - 1]) == 1:
            answer = 0  # one node cannot be shuffled
        return rearrange(neighbours, regions, self.kind, answer, random), answer
