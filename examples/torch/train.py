"""Builds bilateral.cpp, checks its gradients, and trains it to denoise."""

from pathlib import Path

import torch
from torch.utils.cpp_extension import CUDA_HOME, load

HERE = Path(__file__).resolve().parent
CUDA = torch.cuda.is_available()
CUDA_LIBRARIES = ["-lnvrtc", "-lcublasLt", "-Wl,--no-as-needed", "-lnvrtc-builtins", f"-Wl,-rpath,{CUDA_HOME}/lib64"]

extension = load(
    "bilateral",
    [str(HERE / "bilateral.cpp")],
    extra_include_paths=[str(HERE.parents[1] / "include")],
    extra_cflags=["-std=c++20", "-O2", "-march=native", "-fopenmp", *(["-DWITH_CUDA"] if CUDA else [])],
    extra_ldflags=["-fopenmp", *(CUDA_LIBRARIES if CUDA else [])],
    with_cuda=CUDA,
)


class Bilateral(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, size: int) -> None:
        super().__init__()
        self.closeness = torch.nn.Parameter(torch.zeros(size, size))
        self.log_sharpness = torch.nn.Parameter(torch.zeros(()))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        filtered: torch.Tensor = extension.bilateral(images, self.closeness, self.log_sharpness.exp())
        return filtered


def main() -> None:
    torch.manual_seed(0)
    torch.set_default_device("cuda" if CUDA else "cpu")

    arguments = [torch.rand(shape, dtype=torch.float64, requires_grad=True) for shape in [(2, 2, 5, 6), (3, 3), ()]]
    torch.autograd.gradcheck(extension.bilateral, arguments)
    print("gradcheck passed")

    model = torch.nn.Sequential(Bilateral(5), Bilateral(5))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    for step in range(101):
        clean = torch.nn.functional.interpolate(torch.rand(8, 1, 8, 8), scale_factor=8)
        noisy = clean + 0.1 * torch.randn_like(clean)
        loss = (model(noisy) - clean).square().mean()
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step:3}: squared error {loss.item():.5f}, where the noise alone gives 0.01")


if __name__ == "__main__":
    main()
