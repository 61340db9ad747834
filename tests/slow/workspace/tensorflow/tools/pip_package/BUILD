# Everything that it compiles with comes from what configure.py wrote.
genrule(
    name = "kernels",
    srcs = ["kernels.cu"],
    outs = ["libkernels.so"],
    cmd = """
        targets=$$(echo $$TF_CUDA_COMPUTE_CAPABILITIES | tr -d . | sed -E 's/([0-9]+),?/-gencode=arch=compute_\\1,code=sm_\\1 /g')
        $$CUDA_TOOLKIT_PATH/bin/nvcc -ccbin $$GCC_HOST_COMPILER_PATH -shared -Xcompiler -fPIC $$targets \\
            -I$${TF_CUDA_PATHS%%,*}/include -L$${TF_CUDA_PATHS%%,*}/lib64 $< -lcudnn -lstdc++ -o $@
    """,
)

genrule(
    name = "build_pip_package_script",
    srcs = ["package.sh", ":kernels"],
    outs = ["build_pip_package.sh"],
    cmd = "cp $(location package.sh) $@",
)

sh_binary(
    name = "build_pip_package",
    srcs = ["build_pip_package.sh"],
)
