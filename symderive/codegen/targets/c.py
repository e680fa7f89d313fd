"""A C99 file of functions, one for each program. It needs the C library alone."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Mapping
from functools import cache

from symderive.calculus.expansion import following_recipes
from symderive.calculus.program import Program, row_major
from symderive.codegen.targets.c_loops import TYPES, LoopWriter
from symderive.codegen.targets.expressions import with_helpers, wrapped
from symderive.codegen.targets.signature import Signature, recipe_program

_HELPERS = {
    "sd_zeros": """
static double *sd_zeros(int64_t count)
{
    double *table = calloc((size_t)count + 1, sizeof(double));
    if (table == NULL) abort();
    return table;
}""",
    "sd_mirror": """
static void sd_mirror(int64_t n, double *a)
{
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < i; j++) a[i * n + j] = a[j * n + i];
}""",
    "sd_invert": """
static void sd_invert(int64_t count, int64_t n, double *logdet, double *det, double *a)
{
    /* Gauss-Jordan elimination with row exchanges, in place, on each of `count` matrices. */
    double *pivots = sd_zeros(n), held;
    for (int64_t m = 0; m < count; m++, a += n * n) {
        int64_t c = 0;
        for (det[m] = 1.0; c < n; c++) {
            int64_t p = c;
            for (int64_t r = c + 1; r < n; r++)
                if (fabs(a[r * n + c]) > fabs(a[p * n + c])) p = r;
            const double pivot = a[p * n + c];
            logdet[m] += log(fabs(pivot));
            det[m] *= p == c ? pivot : -pivot;
            if (pivot == 0.0) break;
            pivots[c] = (double)p;
            for (int64_t j = 0; j < n; j++)
                held = a[p * n + j], a[p * n + j] = a[c * n + j], a[c * n + j] = held;
            a[c * n + c] = 1.0;
            for (int64_t j = 0; j < n; j++) a[c * n + j] /= pivot;
            for (int64_t r = 0; r < n; r++) {
                if (r == c) continue;
                held = a[r * n + c], a[r * n + c] = 0.0;
                for (int64_t j = 0; j < n; j++) a[r * n + j] -= held * a[c * n + j];
            }
        }
        if (c < n)
            for (int64_t j = 0; j < n * n; j++) a[j] = NAN;
        while (c-- > 0)
            for (int64_t r = 0, p = (int64_t)pivots[c]; r < n; r++)
                held = a[r * n + p], a[r * n + p] = a[r * n + c], a[r * n + c] = held;
    }
    free(pivots);
}""",
}


def translation_unit(
    programs: Mapping[str, Program],
    signature: Signature,
    heading: str,
    summaries: Mapping[str, str],
) -> str:
    functions = [
        f"/* {summaries[name]} */\n{_function(name, program, signature)}"
        for name, program in programs.items()
    ]
    texts = with_helpers(
        functions, r"\b(sd_\w+)\(", lambda name: _HELPERS.get(name) or _recipe(name)
    )
    prototypes = [text.partition("\n")[0] + ";" for text in texts[len(functions) :]]
    comment = "\n".join(f" * {line}".rstrip() for line in heading.splitlines())
    includes = "#include <math.h>\n#include <stdint.h>\n#include <stdlib.h>"
    sections = [f"/*\n{comment}\n */", includes, "\n".join(prototypes), *texts]
    return "\n\n".join(filter(None, sections)) + "\n"


@cache
def _recipe(name: str) -> str:
    program = recipe_program(name.removeprefix("sd_"))
    return "static " + _function(name, program, Signature(program.graph, program.variables))


def _function(name: str, program: Program, signature: Signature) -> str:
    program = program.rewritten(following_recipes(lambda node: node.op == "logsumexp"))
    (result,) = program.results
    lengths = [program.offsets(dimension)[-1] for dimension in result.dimensions]
    writer = LoopWriter(signature, program.roots())
    lines = writer.top.lines
    if result.dimensions:
        _write_array(program, writer)
        lines += [f"free({table});" for table in writer.allocated]
    else:
        value = writer.code(result.blocks[0].value, writer.top).text
        if writer.allocated:
            lines += [f"const double out = {value};", *(f"free({t});" for t in writer.allocated)]
        lines.append(f"return {'out' if writer.allocated else value};")

    declared = {
        name: f"const {TYPES[array.kind]} *" if array.shape else f"{TYPES[array.kind]} "
        for array, name in signature.names.items()
    } | dict.fromkeys(signature.sizes.values(), "int64_t ")
    used = set(re.findall(r"\w+", "\n".join(lines)))
    lines[:0] = [f"(void){each};" for each in declared if each not in used]
    arguments = [kind + each for each, kind in declared.items()] + ["double *out"] * bool(lengths)
    head = wrapped(f"{'void' if lengths else 'double'} {name}(", arguments or ["void"], ")")
    body = textwrap.indent("\n".join(lines), "    ")
    return head.replace(",\n)", ")") + f"\n{{\n{body}\n}}"


def _write_array(program: Program, writer: LoopWriter) -> None:
    (result,), top = program.results, writer.top
    lengths = [program.offsets(dimension)[-1] for dimension in result.dimensions]
    count = writer.code(math.prod(lengths[1:], start=lengths[0]), top).text
    top.lines.append(f"for (int64_t v0 = 0; v0 < {count}; v0++) out[v0] = 0.0;")
    for block, positions in program.placed(result):
        loop = writer.loop(block.axes)
        cell, value = (
            writer.code(each, loop) for each in (row_major(positions, lengths), block.value)
        )
        loop.lines.append(f"out[{cell.text}] += {value.text};")
    writer.close_loops()
    if result.symmetric:
        top.lines.append(f"sd_mirror({writer.code(lengths[0], top).text}, out);")
