#!/bin/sh
# A Bazel package with one small CUDA target and one C++ program, which take the same toolchain as all the rest.
write_first_targets() {
    mkdir -p dlbox_check
    cat >dlbox_check/BUILD <<'END'
load("@local_config_cuda//cuda:build_defs.bzl", "cuda_library")
cuda_library(name = "kernel", srcs = ["kernel.cu.cc"], deps = ["@local_config_cuda//cuda:cuda_headers"])
cc_binary(name = "program", srcs = ["program.cc"])
END
    cat >dlbox_check/kernel.cu.cc <<'END'
#include <cmath>
#include <string>
__global__ void root(float *x) { x[threadIdx.x] = sqrtf(x[threadIdx.x]); }
void start(float *x) { root<<<1, 32>>>(x); }
END
    cat >dlbox_check/program.cc <<'END'
#include <immintrin.h>
#include <iostream>
int main() { std::cout << "built\n"; }
END
}
