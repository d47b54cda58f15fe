"""What a caller can ask of a design or a run."""


class AtMost(int):
    """A number of parts that shrinks to what the board has room for."""
