"""The model of each built-in method: the twins of the files in `hdl/methods/`."""
