"""Gibbs, slice and Hamiltonian samplers, and the draws that they give."""
