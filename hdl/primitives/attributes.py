"""The attributes of RAMs, in the words of each synthesis tool that may read exported Verilog."""

from typing import Any

# A word that is read on the clock that writes it is undefined: for Yosys, and for Quartus. Vivado
# needs no such promise, since its RAMs can give the old word.
UNCHECKED: dict[str, Any] = {"no_rw_check": 1, "ramstyle": "no_rw_check"}
# Yosys and Vivado share `ram_style`. Quartus names its blocks by family, so it chooses by itself.
IN_BLOCK_RAM = UNCHECKED | {"ram_style": "block"}
IN_REGISTERS = UNCHECKED | {"ram_style": "registers", "ramstyle": "logic"}
