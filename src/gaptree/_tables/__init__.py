"""Files and data frames to typed columns, and the blocks that results are shown in."""
