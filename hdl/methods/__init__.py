"""The hardware of each built-in method: the twins of the files in `golden/methods/`."""
