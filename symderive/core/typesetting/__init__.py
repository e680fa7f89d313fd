"""How expressions are laid out: matrix notation, text and LaTeX. `core.printing` is the way in."""
