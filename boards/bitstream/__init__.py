"""From an ECP5 bitstream back to gates, so that the final file itself can be simulated.

Nothing here reads what the build flow knew: only the file, Trellis's database and the board's pins.
"""
