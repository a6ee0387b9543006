"""Compiles every kernel in the package for CUDA, which needs no GPU, and checks that doing so changes no cache key."""

import importlib
import pkgutil
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory

import warp as wp
from warp._src.context import user_modules

import tarnlight

ARCHITECTURE = 90  # H100 and H200
WORKERS = 2


def kernel_modules() -> list[wp.Module]:
    """From Warp's own list, because one Python file may put its kernels into several modules."""
    for found in pkgutil.walk_packages(tarnlight.__path__, "tarnlight."):
        importlib.import_module(found.name)
    return [module for name, module in sorted(user_modules.items()) if name.startswith("tarnlight") and module.kernels]


def compile_module(module: wp.Module) -> str:
    with TemporaryDirectory() as folder:
        wp.compile_aot_module(module, arch=ARCHITECTURE, module_dir=folder)
    return f"{module.name}: {len(module.kernels)} kernels"


if __name__ == "__main__":
    wp.init()
    modules = kernel_modules()
    if not modules:
        raise SystemExit("Found no kernels to compile.")
    keys = {module: module.hash_module() for module in modules}
    with ThreadPoolExecutor(WORKERS) as pool:
        for line in pool.map(compile_module, modules):
            print(line, flush=True)
    if changed := [module.name for module, key in keys.items() if module.hash_module() != key]:
        raise SystemExit(f"A second run would compile these again: {changed}. Take wp.static out of their loops.")
