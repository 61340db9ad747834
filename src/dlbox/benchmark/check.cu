// The smallest proof that the host's nvcc builds programs that its cards run.
#include <cstdio>

__global__ void square(int *values) { values[threadIdx.x] = threadIdx.x * threadIdx.x; }

int main() {
    const int count = 256;
    int *device, host[count];
    cudaError_t status = cudaMalloc(&device, sizeof host);
    if (!status) {
        square<<<1, count>>>(device);
        status = cudaGetLastError();
    }
    if (!status) status = cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
    if (status) {
        std::printf("%s: %s\n", cudaGetErrorName(status), cudaGetErrorString(status));
        return 1;
    }
    for (int i = 0; i < count; i++) {
        if (host[i] != i * i) {
            std::printf("wrong result: %d squared is not %d\n", i, host[i]);
            return 1;
        }
    }
}
