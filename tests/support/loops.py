"""Random graphs with loops and look-ups, in any shape that the graph's rules allow."""

import random
from dataclasses import replace

import numpy as np

from spso.spec.binary32 import to_word
from spso.spec.graph import (
    Apply,
    Carry,
    Constant,
    Data,
    Field,
    Graph,
    Input,
    Item,
    Lookup,
    Reduce,
    Rows,
    Scan,
)
from spso.spec.operations import Op

VARIABLES, FEWEST_ROWS = 4, 4
FIELDS = (Field("t", 2, Rows("t"), 11), Field("u", 1, Rows("u"), 6), Field("k"))


def random_datasets(seed):
    rng = np.random.default_rng(seed)
    shapes = [[(t, 2), (u, 1), (1, 1)] for t, u in [(7, 4), (11, 6), (4, 5)]]
    return [
        {f.name: rng.normal(size=s).astype(np.float32) for f, s in zip(FIELDS, each, strict=True)}
        for each in shapes
    ]


def random_loops(seed):
    """One to three loops, each of which may read the scalars and vectors of those before."""
    return _Builder(random.Random(seed)).graph()


class _Builder:
    def __init__(self, rng):
        self.rng, self.nodes, self.floats = rng, [], []
        self.tables = [self.add(Data(name, 0, Rows(name))) for name in "tu"]
        for size in VARIABLES, 9:
            words = tuple(to_word(rng.uniform(-1, 1)) for _ in range(size))
            self.tables.append(self.add(Constant(words, size)))
        for leaf in Data("t", 1, Rows("t")), Data("k"), Constant((to_word(0.3),)), Constant((0,)):
            self.add(leaf)
        x = self.add(Input("x", VARIABLES))
        self.items = [self.add(Item(x, index)) for index in rng.sample(range(VARIABLES), 2)]

    def graph(self):
        value = self.items[0]
        for _ in range(self.rng.randint(1, 3)):
            self.grow(None)
            for result in self.loop(self.rng.choice([VARIABLES, 9, Rows("t"), Rows("u")])):
                value = self.add(Apply(Op.SUBTRACT, (result, value)))
        return Graph(tuple(self.nodes), {"value": value, "violation": self.pick(None)}, FIELDS)

    def add(self, node):
        self.floats.append(len(self.nodes))
        self.nodes.append(node)
        return self.floats[-1]

    def pick(self, *extents):
        places = [place for place in self.floats if self.nodes[place].extent in extents]
        return self.rng.choice(places[-3:] if self.rng.random() < 0.6 else places)

    def grow(self, extent):
        pair = self.pick(extent), self.pick(self.rng.choice([extent, None]))
        match self.rng.randrange(8):
            case 0:
                self.nodes.append(Apply(Op.LESS, pair, extent))
                return self.add(Apply(Op.WHERE, (len(self.nodes) - 1, *pair[::-1]), extent))
            case 1:
                limit = self.add(Constant((to_word(FEWEST_ROWS - 0.5),)))
                size = self.add(Apply(Op.ABSOLUTE, pair[:1], extent))
                index = self.add(Apply(Op.MINIMUM, (size, limit), extent))
                return self.add(Lookup(self.rng.choice(self.tables), index, extent))
        return self.add(Apply(self.rng.choice([Op.ADD, Op.SUBTRACT, Op.MULTIPLY]), pair, extent))

    def loop(self, extent):
        rng = self.rng
        carries = [self.add(Carry(self.pick(None), 0, extent)) for _ in range(rng.randint(1, 4))]
        body = [self.grow(extent) for _ in range(rng.randint(1, 6))]
        for place in carries:
            following = self.pick(extent) if rng.random() < 0.7 else rng.choice(carries + body)
            self.nodes[place] = replace(self.nodes[place], following=following)
        if rng.random() < 0.3:
            body.append(self.add(Scan(Op.ADD, body[-1], extent)))
            body.append(self.add(Carry(self.pick(None), body[-1], extent)))
        last = extent - 1 if isinstance(extent, int) else -1
        final = Item(rng.choice(carries + body), rng.choice([last, last, last - 1, 1]))
        return self.add(final), self.add(Reduce(Op.ADD, body[-1]))
