"""Derivatives: readable ones for people, and a shared graph for generated code."""
