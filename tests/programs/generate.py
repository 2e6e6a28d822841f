"""Prints random programs over the whole language as test cases that ask PyTorch: generate.py <first seed> <count>"""

import random
import sys
import warnings
from dataclasses import dataclass

import torch
from steps import ENDINGS, MOVEMENTS, STEPS, TYPES, listed


@dataclass
class Term:
    cpp: str
    python: str
    value: torch.Tensor | None  # of the right shape and type; None if PyTorch refuses the term
    exact: bool = True


class Program(random.Random):
    """A chain of steps on `x`, which may also use `y` and the chain's earlier terms."""

    def __init__(self, seed):
        super().__init__(seed)
        self.differentiated = seed % 3 == 0
        self.slipped = False
        self.inputs = {}
        extents = [0, *[1, 2, 3, 4, 5, 7] * 6]
        shape = [self.choice(extents) for _ in range(self.randint(0, 3))] + [self.choice([2, 3, 5, 8, 17, 37])]
        self.terms = [self.add_input("x", self.any_type(), shape)]
        self.grow(self.randint(3, 7) if self.random() < 0.9 else self.randint(8, 20))

    def grow(self, length):
        for _ in range(50 * length):
            if len(self.terms) == length or self.terms[-1].value is None:
                return
            inputs = dict(self.inputs)
            if term := self.next_term(self.terms[-1]):
                self.terms.append(term)
            else:
                self.inputs = inputs

    def steps(self):
        return STEPS

    def any_type(self):
        return torch.float64 if self.differentiated else self.choice([*TYPES, *[torch.float32] * 6])

    def add_input(self, name, dtype, shape):
        self.inputs[name] = torch.ones(shape, dtype=dtype, requires_grad=self.differentiated)
        return Term(name, name, self.inputs[name])

    def second_input(self, dtype, shape):
        return None if "y" in self.inputs else self.add_input("y", dtype, shape)

    def slips(self):
        """Whether to make an argument wrong."""
        slips = self.random() < 0.01
        self.slipped |= slips
        return slips

    def axis(self, t):
        return t.dim() if self.slips() else self.randrange(-t.dim(), t.dim())

    def extent(self, t, axis):
        return t.size(axis % t.dim())

    def up_to(self, highest, lowest=0):
        return highest + 1 if self.slips() else self.randint(lowest, max(highest, lowest))

    def partner(self, t):
        """A term that broadcasts with `t`."""
        shape = [self.choice([1, n, n]) + self.slips() for n in t.shape[self.randint(0, max(t.dim() - 1, 0)) :]]
        earlier = [term for term in self.terms if term.value.shape == t.shape]
        return self.second_input(self.any_type(), shape or [1]) or self.choice(earlier)

    def next_term(self, last):
        self.slipped = False
        step = self.choice([draw for accepts, draw in self.steps() if accepts(last.value)])(self, last.value)
        if step is None or (step.jumps and not last.exact):
            return None
        cpp, python = step.cpp.replace("$", last.cpp), (step.python or step.cpp).replace("$", last.python)
        try:
            value = eval(python, {"torch": torch, "F": torch.nn.functional, **self.inputs})
        except (RuntimeError, IndexError, ValueError):
            return Term(cpp, python, None) if self.slipped and not self.differentiated else None
        # A wider type would ask for digits that a rounded value does not have.
        widens = not last.exact and value.element_size() > last.value.element_size()
        loses_gradient = self.differentiated and not (value.requires_grad and value.dtype == self.inputs["x"].dtype)
        if widens or loses_gradient or value.dim() > 5 or value.numel() > 600 + last.value.numel() or len(cpp) > 700:
            return None
        return Term(cpp, python, value, last.exact and not step.rounds)

    def spell_input(self, t):
        return f"sample<{TYPES[t.dtype]}>({listed(t.shape)})"

    def test_case(self, name):
        self.second_input(self.inputs["x"].dtype, [1])
        lines = [f"const auto {k} = {self.spell_input(t)};" for k, t in self.inputs.items()]
        check = "CHECK_GRADIENT" if self.differentiated else "CHECK_TORCH"
        lines += ["const Torch torch(x, y);", f'{check}("{self.terms[-1].python}", {self.terms[-1].cpp});']
        return f'TEST_CASE("{name}") {{\n' + "".join(f"  {line}\n" for line in lines) + "}"


class AwkwardProgram(Program):
    """Exact steps on floats that have an offset or an extreme size, and then one whose right value is well conditioned.

    PyTorch takes that last one in double.
    """

    def __init__(self, seed):
        self.size, self.offset = random.Random(-seed).choice(
            [(0.01, 2e4), (300, 1.7e9), (1e-30, 0), (1e30, 0), (1e11, 0)]
        )
        super().__init__(seed)
        x = self.terms[-1]
        if x.value is not None and x.value.dim() > 0 and x.value.numel() > 0:
            cpp, python = self.choice(ENDINGS)(self, x.value)
            python = python.replace("$", x.python + ".double()") + ".float()"
            self.terms.append(Term(cpp.replace("$", x.cpp), python, None))

    def steps(self):
        return MOVEMENTS

    def any_type(self):
        return torch.float32

    def slips(self):
        return False

    def spell_input(self, t):
        return f"awkward_sample({self.size}, {self.offset}, {listed(t.shape)})"


def main():
    warnings.simplefilter("ignore")
    first, count = map(int, sys.argv[1:])
    print(f"// Made by `tests/programs/generate.py {first} {count}`.")
    print('#include "support/programs.hpp"\n\nusing namespace test;')
    for seed in range(first, first + count):
        print("\n" + (AwkwardProgram if seed % 4 == 1 else Program)(seed).test_case(f"program {seed}"))


if __name__ == "__main__":
    main()
