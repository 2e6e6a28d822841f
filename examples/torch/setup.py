"""Builds the package against the PyTorch that is installed, and for its GPU if it finds one.

CPLUS_INCLUDE_PATH=path/to/pleat/include pip install --no-build-isolation .
"""

import torch
from setuptools import setup
from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CppExtension, CUDAExtension

CUDA = torch.cuda.is_available()
CUDA_LIBRARIES = ["-lnvrtc", "-lcublasLt", "-Wl,--no-as-needed", "-lnvrtc-builtins", f"-Wl,-rpath,{CUDA_HOME}/lib64"]

extension = (CUDAExtension if CUDA else CppExtension)(
    "bilateral._native",
    ["src/bilateral.cpp"],
    # Python's own flags ask for -O3 and debugging information, which take much longer to compile.
    extra_compile_args=["-std=c++20", "-O2", "-g0", "-march=native", "-fopenmp", *(["-DWITH_CUDA"] if CUDA else [])],
    extra_link_args=["-fopenmp", *(CUDA_LIBRARIES if CUDA else [])],
)
setup(packages=["bilateral"], package_dir={"": "src"}, ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
