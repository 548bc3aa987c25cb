"""A SwitchingMatrix and attributes to an order, a tree, clusters and a map."""
