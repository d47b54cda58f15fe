"""The simultaneous-perturbation unit of the paper's figure 9."""
