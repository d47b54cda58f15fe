"""Errors, processes, progress and safe writing. Any layer may use it; it imports none of them."""
