#!/bin/bash

if [ -e CMakeLists.txt ]; then
    find . -name CMakeLists.txt -exec sed -i -E "s/(set\(CMAKE_CUDA_ARCHITECTURES )[^)]*/\1$CUDAARCHS/" {} +
    cmake -B bin -DCMAKE_CUDA_COMPILER="$CUDA_HOME/bin/nvcc"; cmake --build bin -j "$(nproc)"
else
    make -j "$(nproc)" CUDA_PATH="$CUDA_HOME" HOST_COMPILER="$CUDAHOSTCXX" SMS="${CUDAARCHS//;/ }"
fi
