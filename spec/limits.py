"""The largest problem that is accepted."""

VARIABLES = 512
ROWS = 65_536  # of run-time data, and trips of a loop
COLUMNS = 512
OPERATIONS = 32768  # nodes that compute; one on a whole vector counts once
TRACED_STEPS = 200_000  # before loops are rolled into vectors
ELEMENTS = 1 << 22  # of one array inside an objective
PARTICLES = 4096  # in a swarm
SWARMS = 256
COORDINATES = 1 << 24  # of all particles together
PARTS = 64
INSTANCES = 64
# Data of up to so many words has a second copy, to be written during a run: on an iCE40, and on
# larger chips. Copying it takes less time than the first frame of a long request does to arrive.
BUFFERED_WORDS = 520, 10_000
LUTS = 100_000_000  # of a budget
DSPS_SAVED = 2  # that a multiplier can trade for LUTs
LARGEST_BOUND = 2.0**126  # so that widths and sums of two points stay finite
