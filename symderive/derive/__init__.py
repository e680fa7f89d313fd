"""Squares, marginals and conditionals, with steps that the checker can test."""
