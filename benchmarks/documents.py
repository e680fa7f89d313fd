"""Time to check generated lecture notes, and notes ten times as long.

python benchmarks/documents.py
"""

import random
import tempfile
import time
from pathlib import Path
from string import Template

import symderive as sd

SECTION = Template(r"""
## Model $number

The density is

$$$$p(x, y) \propto x^{$a} \exp(-x y^2 - $b y^2 - $c x), \quad x > 0,$$$$

so that $$p(x \mid y) \propto x^{$a} e^{-x (y^2 + $c)}$$. Its potential is

$$$$U(x, y) = -$a \ln x + x y^2 + $b y^2 + $c x,$$$$

$$$$\frac{\partial U}{\partial y} = 2xy + $twice_b y = 2y (x + $maybe_b).$$$$

With $$r_i = z_i - \bar{z}$$,

$$$$\begin{aligned}
S &= \sum_{i=1}^n (z_i - $a m)^2 \\
&= \sum_{i=1}^n \left(r_i + (\bar{z} - $a m)\right)^2 \\
&= \sum_{i=1}^n r_i^2 + n (\bar{z} - $a m)^2.
\end{aligned}$$$$

$$$$\begin{aligned}
R &= (z - $b A w)^\top (z - $b A w) \\
&= z^\top z - $twice_b w^\top A^\top z + $b^2 w^\top A^\top A w.
\end{aligned}$$$$

$$$$\int_0^\infty t e^{-$c t} \, dt = \frac{1}{$c^2}.$$$$
""")


def notes(sections: int) -> str:
    """Every fifth section has one mistake."""
    draw = random.Random(sections)
    parts = []
    for number in range(1, sections + 1):
        a, b, c = (draw.randint(2, 8) for _ in range(3))
        maybe_b = b + (number % 5 == 0)
        parts.append(
            SECTION.substitute(number=number, a=a, b=b, c=c, twice_b=2 * b, maybe_b=maybe_b)
        )
    return "".join(parts)


def measure(sections: int) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "notes.md")
        path.write_text(notes(sections), encoding="utf-8")
        started = time.process_time()
        report = sd.check_document(path)
        seconds = time.process_time() - started
    assert len(report.refuted) == sections // 5, report
    return seconds, len(report.steps)


def main() -> None:
    measure(5)
    (short, few), (long, many) = measure(10), measure(100)
    print(f"{few} steps: {short:.2f} s, {1e3 * short / few:.1f} ms a step")
    print(f"{many} steps: {long:.2f} s, {1e3 * long / many:.1f} ms a step")
    print(f"ten times the length takes {long / short:.1f} times as long")


if __name__ == "__main__":
    main()
