"""The Okabe-Ito palette, which is colour-blind safe. Importing it does not import Matplotlib."""

BLUE, ORANGE, GREEN, RED, SKY, PURPLE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7"
GREY, PALE = "#555555", "#E8E8E8"
