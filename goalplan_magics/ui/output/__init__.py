"""Getting HTML and text into a cell's outputs or a terminal, safely."""
