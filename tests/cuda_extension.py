"""A small repository with a real CUDA extension for PyTorch, as papers' code has them."""

SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="twice", version="1", ext_modules=[CUDAExtension("twice", ["twice.cu"])],
      cmdclass={"build_ext": BuildExtension})
"""
# ATen's CUDA context needs the headers of cuBLAS and cuSPARSE, which no nvcc brings.
KERNEL = """
#include <Python.h>
#include <ATen/cuda/CUDAContext.h>
#include <torch/library.h>
__global__ void twice_each(float *values) { values[threadIdx.x] *= 2; }
void twice(at::Tensor values) {
    twice_each<<<1, values.numel(), 0, at::cuda::getCurrentCUDAStream()>>>(values.data_ptr<float>());
}
TORCH_LIBRARY(paper, library) { library.def("twice", twice); }
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "twice"};
PyMODINIT_FUNC PyInit_twice() { return PyModule_Create(&module); }
"""
FILES = {"ops/setup.py": SETUP, "ops/twice.cu": KERNEL}
