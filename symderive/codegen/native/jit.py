"""LLVM text to machine code for this CPU."""

from __future__ import annotations

import os
import weakref
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

# Optimising takes some 20 microseconds a line. Long code is worth it only if it runs in loops.
_ALWAYS_OPTIMISED, _NEVER_OPTIMISED, _RUNS_OF_A_LINE = 5_000, 60_000, 30


class Host(NamedTuple):
    """A CPU to compile for: `lanes` doubles fit in each of its `registers` vector registers."""

    cpu: str
    features: str
    lanes: int
    registers: int


def host() -> Host:
    return _detect()


@cache
def _detect() -> Host:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    lanes = 8 if features.get("avx512f") else 4 if features.get("avx2") else 2
    registers = 16 if "sse2" in features and lanes < 8 else 32
    return Host(llvm.get_host_cpu_name(), features.flatten(), lanes, registers)


def thread_count() -> int:
    """The cores that this process may use, or OMP_NUM_THREADS if that is fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores or 1, int(wanted) or 1) if wanted.isdecimal() else cores or 1


class MachineCode:
    """A compiled module. Its memory is freed with this object, which keeps `owned` alive.

    `work` is roughly how many operations one call does.
    """

    def __init__(self, text: str, owned: object = None, work: float = 0) -> None:
        target = host()
        worth = min(max(_ALWAYS_OPTIMISED, work / _RUNS_OF_A_LINE), _NEVER_OPTIMISED)
        level = int(text.count("\n") < worth)
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=target.cpu, features=target.features, opt=level, jit=True
        )
        context = llvm.create_context()
        module = llvm.parse_assembly(text, context)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        _move_variables_to_registers(module, machine)
        self._engine, self._owned = llvm.create_mcjit_compiler(module, machine), owned
        self._engine.finalize_object()
        # Not at exit, when a daemon thread may still be running the code.
        weakref.finalize(self, _release, self._engine, context).atexit = False

    def address(self, function: str) -> int:
        return self._engine.get_function_address(function)


def _move_variables_to_registers(module: Any, machine: Any) -> None:
    with (
        llvm.create_pipeline_tuning_options(speed_level=0) as options,
        llvm.create_pass_builder(machine, options) as builder,
        llvm.create_new_module_pass_manager() as passes,
    ):
        passes.add_sroa_pass()
        passes.run(module, builder)


def _release(engine: Any, context: Any) -> None:
    engine.close()
    context.close()
