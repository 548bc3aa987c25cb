"""Purchases to a SwitchingMatrix."""
