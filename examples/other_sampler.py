"""Hand a compiled kernel to another library's sampler: here emcee (pip install emcee).

A kernel takes a batch of points, which is what an ensemble sampler asks for. A gradient-based
sampler would take `kernel.value_and_gradient` in the same way.
"""

import emcee
import numpy as np

import symderive as sd

density = sd.Density("x^2 exp(-x y^2 - y^2 + 2y - 4x)", over="x > 0, y")
# The sampler knows nothing of bounds, so it gets log x, with the Jacobian that goes with it.
free = density.change_variables(u="log(x)")
kernel = free.log.compile()

ensemble = emcee.EnsembleSampler(32, kernel.dimension, kernel, vectorize=True)
start = np.random.default_rng(1).normal(size=(32, kernel.dimension))
ensemble.run_mcmc(emcee.State(start, random_state=np.random.RandomState(1).get_state()), 2000)

draws = dict(zip(free.variables, ensemble.get_chain(discard=200, flat=True).T, strict=True))
x, y = np.exp(draws["u"]), draws["y"]
print(f"x: mean {x.mean():.2f}, sd {x.std():.2f}")
print(f"y: mean {y.mean():.2f}, sd {y.std():.2f}")
