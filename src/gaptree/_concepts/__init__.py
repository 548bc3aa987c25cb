"""Ratings to scores, and scores to a verdict."""
