import platform

import pytest

from symderive.codegen.native import jit

OLDER_X86 = {
    4: jit.Host("haswell", "", 4, 16),
    2: jit.Host("haswell", "-avx2", 2, 16),
}


@pytest.fixture(params=[8, 4, 2], ids=lambda lanes: f"{lanes} lanes")
def lanes(request, monkeypatch):
    """Compile as for a CPU with this many doubles in a register."""
    real = jit.host()
    target = real._replace(lanes=request.param)
    if platform.machine() == "x86_64" and request.param < real.lanes:
        target = OLDER_X86[request.param]
    monkeypatch.setattr(jit, "_detect", lambda: target)
    return request.param
