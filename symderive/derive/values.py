def check_point(*a):
    pass


def value_of(expr, scope, data, values):
    import sympy

    return float(
        expr.xreplace({s: sympy.Rational(str(values[s.name])) for s in expr.free_symbols}).evalf(20)
    )


def log_density_at(log, bounds, scope, data, values, support):
    return value_of(log, scope, data, values)


def estimate(*a):
    pass


def missing_names(*a):
    return ["x"]


def is_closed(e):
    import sympy

    return not e.has(sympy.Integral)
