"""A processor to compile for, and the kernels that have been compiled for it."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache, cached_property

from llvmlite import binding as llvm

from legato.cpu.kernels.code import Code

Writer = Callable[..., None]
"""Writes a function, given the `Code`, the `Processor` and its own constants."""

_lock = threading.RLock()  # a writer may ask for a function that its own calls


@dataclass(frozen=True, eq=False)
class Processor:
    """One kind of CPU: its vector width, its register tile, and its compiled kernels."""

    triple: str
    cpu: str
    features: str
    lanes: int
    """Float32s in a vector."""
    rows: int
    vectors: int
    """A matrix product keeps `rows` by `vectors` sums in registers, with a few left for its operands."""
    _addresses: dict[Hashable, int] = field(default_factory=dict, repr=False)

    @property
    def panel(self) -> int:
        """Columns that a matrix product makes at once. Every signal is padded to a multiple."""
        return self.vectors * self.lanes

    @property
    def multiplies_pairs(self) -> bool:
        """It multiplies 16-bit integers two to a lane, and so faster than floats."""
        return ("+avx512bw" if self.lanes == 16 else "+avx2") in self.features.split(",")

    def padded(self, channels: int) -> int:
        return channels + -channels % self.panel

    def address(self, writer: Writer, *constants: Hashable) -> int:
        """Of the function, which is compiled when it is first asked for and lives as long as this."""
        key = (writer, constants)
        with _lock:
            if key not in self._addresses:
                name, module = self.module(writer, *constants)
                self._engine.add_module(module)
                self._engine.finalize_object()
                self._addresses[key] = self._engine.get_function_address(name)
            return self._addresses[key]

    def module(self, writer: Writer, *constants: Hashable) -> tuple[str, llvm.ModuleRef]:
        code = Code(self.lanes)
        writer(code, self, *constants)
        name = f"{writer.__name__}_{len(self._addresses)}"
        module = llvm.parse_assembly(code.text(name))
        module.triple, module.data_layout = self.triple, str(self.machine.target_data)
        # The code is already vectorised and unrolled, so LLVM's slow passes would find nothing to do.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(self.machine, llvm.create_pipeline_tuning_options()))
        return name, module

    @cached_property
    def machine(self) -> llvm.TargetMachine:
        target = llvm.Target.from_triple(self.triple)
        return target.create_target_machine(cpu=self.cpu, features=self.features, opt=2, jit=True)

    @cached_property
    def _engine(self) -> llvm.ExecutionEngine:
        return llvm.create_mcjit_compiler(llvm.parse_assembly(""), self.machine)


def processor_for(triple: str, cpu: str, features: str) -> Processor:
    present = features.split(",")
    if "+avx512f" in present:
        shape = (16, 12, 2)
    elif "+avx" in present:
        shape = (8, 6, 2)
    elif triple.startswith(("aarch64", "arm64")):
        shape = (4, 6, 4)
    else:
        shape = (4, 6, 2)
    if "+avx512vnni" in present or "+avxvnni" in present:
        features += ",+fast-dpwssd"  # or LLVM would split it, for a latency that many independent sums hide
    return Processor(triple, cpu, features, *shape)


@cache
def host() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return processor_for(
        llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    )
