"""How data reaches the engines, and how their results leave, while runs go on."""
