import sympy


class Stabiliser:
    def __init__(self, scope):
        pass

    def rewritten(self, expr):
        if isinstance(expr, sympy.factorial):
            return sympy.gamma(expr.args[0] + 1)
        return None
