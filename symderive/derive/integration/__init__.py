"""The rules of integration and summation. `derive.integrals` applies them."""
