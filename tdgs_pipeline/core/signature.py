"""The layout of `Result.signature`: a table with a line per varying channel.

Its columns are the channel's row; the logarithms of its `LEVELS`, of its `STEPS` from sample to sample, both along the
record, and of its variation, in one unit for the array; and its `SHAPE` in time, as a unit vector.
"""

TABLE = "channels"
LEVELS, STEPS, SHAPE = 8, 4, 32
AMPLITUDES = LEVELS + STEPS + 1
