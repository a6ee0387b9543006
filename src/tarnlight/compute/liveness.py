"""Frees the registers that Warp's code for an `if` ties up.

Warp declares every temporary at the top of its function, and follows an `if` with `x = where(taken, new, old)`. Where
the branch was not taken `new` is never chosen, but it is read; so CUDA's compiler keeps a register for it through the
whole kernel. Clearing it just before the `if` ends that, and can halve a kernel's registers. No result changes.
"""

import re
from typing import Any

from warp._src import codegen

OPTION = "clears_branches"  # of the modules that want this; no other module's code is touched

_generate = codegen.codegen_func_forward


def cleared(source: str) -> str:
    """The body of a function in Warp's C++."""
    firsts: dict[str, int] = {}
    for found in re.finditer(r"^ *(?:if \((var_\d+)\) \{|(var_\d+) = )", source, re.MULTILINE):
        firsts.setdefault(f"if {found[1]}" if found[1] else found[2], found.start())
    clearings: dict[int, str] = {}
    for taken, *values in re.findall(r"= wp::where\((var_\d+), (var_\d+), (var_\d+)\);", source):
        start = firsts.get(f"if {taken}", len(source))
        for value in values:
            if firsts.get(value, 0) > start:
                clearings[start] = f"{clearings.get(start, '')}{value} = decltype({value})();\n"
    for start in sorted(clearings, reverse=True):
        source = source[:start] + clearings[start] + source[start:]
    return source


def _generate_cleared(adjoint: Any, *args: Any, **options: Any) -> str:
    source = _generate(adjoint, *args, **options)
    return cleared(source) if adjoint.builder_options.get(OPTION) else source


codegen.codegen_func_forward = _generate_cleared
