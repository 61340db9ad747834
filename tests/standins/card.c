/* A pretend GPU behind the calls of the CUDA driver, cuBLAS, cuDNN and NVML that the benchmark makes.
 * It really computes, on tiny memory, and keeps a clock of its own that runs at a GTX 1080's rates.
 * Each file in $STANDIN_CARD or /etc/standin-card is a fault, and holds the indexes of the cards that have it. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int visible(void) {
    const char *uuid = getenv("CUDA_VISIBLE_DEVICES");
    return uuid && *uuid ? atoi(uuid + 4) : 0;
}
static int has(long card, const char *fault) {
    char path[999], text[9] = "";
    sprintf(path, "%s/%s", getenv("STANDIN_CARD") ?: "/etc/standin-card", fault);
    FILE *file = fopen(path, "r");
    if (file) fgets(text, sizeof text, file), fclose(file);
    return !!strchr(text, '0' + card);
}

double standin_clock;
static void spend(double seconds) { *(double *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "standin_clock") += seconds; }
#define OK(name) int name() { return 0; }
#define MAKES(name, size) int name(void **made) { return !(*made = calloc(1, size)); }

static char *pinned;
/* The faults "uvm", "asleep", "hmm", "fabric", "odd" and "stuck" are those of the host, and are planted as card 0's. */
int cuInit() {
    if (has(0, "stuck")) pause();
    if (has(0, "uvm") && access("/dev/nvidia-uvm", R_OK | W_OK)) return 999;
    return has(0, "asleep") ? 999 : has(0, "hmm") ? 3 : has(0, "fabric") ? 802 : has(0, "odd") ? 101 : 0;
}
int cuDeviceGetCount(int *count) { *count = has(3, "missing") ? 3 : 4; return 0; }
OK(cuCtxSetCurrent) OK(cuCtxSynchronize) OK(cuEventSynchronize)
int cuDevicePrimaryCtxRetain(void **made, int card) { return has(card, "full") ? 2 : !(*made = calloc(1, 1)); }
MAKES(cuEventCreate, sizeof(double))
int cuDriverGetVersion(int *version) { *version = has(0, "old") ? 11080 : 13000; return 0; }
int cuDeviceGetName(char *name) { strcpy(name, "NVIDIA GeForce GTX 1080"); return 0; }
int cuDeviceGet(int *id, int ordinal) { *id = ordinal; return 0; }
int cuDeviceCanAccessPeer(int *can) { return *can = 0; }
int cuDeviceGetAttribute(int *value, int which) {
    static const int values[] = {[16] = 20, [13] = 1733000, [36] = 5005000, [37] = 256, [75] = 6, [76] = 1};
    *value = which == 18 ? has(visible(), "integrated") : values[which];
    return 0;
}
int cuMemGetInfo_v2(size_t *left, size_t *total) { *left = *total = 600000; return 0; }
/* It refuses large blocks, so the benchmark must size itself to the card. */
int cuMemAlloc_v2(void **address, size_t size) { return size < 1000000 && (*address = malloc(size)) ? 0 : 2; }
int cuMemFree_v2(void *address) { free(address); return 0; }
int cuMemHostAlloc(char **address, size_t size) { return !(*address = pinned = malloc(size)); }
int cuMemFreeHost() { pinned = 0; return 0; }
int cuGetErrorName(int status, const char **name) {
    *name = status == 2 ? "CUDA_ERROR_OUT_OF_MEMORY" : status == 999 ? "CUDA_ERROR_UNKNOWN" : NULL;
    return !*name;
}
int cuMemsetD8_v2(void *address, int byte, size_t size) { memset(address, byte, size); return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyHtoD_v2(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyAsync(char *to, char *from, size_t size) {
    memcpy(to, from, size);
    spend(size / (to == pinned || from == pinned ? has(visible(), "narrow") ? 1.6e9 : 6.4e9 : 125e9));
    return 0;
}
/* The benchmark's one kernel, with its arguments as scan.ptx describes them. A "cell" has one bit that stays 0. */
MAKES(cuModuleLoadData, 1) MAKES(cuModuleGetFunction, 1)
int cuLaunchKernel(void *f, int gx, int gy, int gz, int bx, int by, int bz, int shared, void *stream, size_t **given) {
    size_t *data = (size_t *)*given[0], *other = (size_t *)*given[1], words = *given[2], mode = *given[5];
    size_t *tally = (size_t *)*given[6];
    if (has(visible(), "lazy")) return 0;
    for (size_t i = 0; i < words; i++) {
        size_t expected = (i + *given[3]) * 0x9E3779B97F4A7C15;
        expected = mode & 2 ? other[i] : expected ^ expected >> 29 ^ *given[4];
        if (mode & 1 && (tally[0]++, data[i] != expected))
            tally[1]++, tally[2] = tally[2] < (size_t)(data + i) ? tally[2] : (size_t)(data + i);
        if (mode & 4) data[i] = ~expected;
    }
    if (mode & 4 && words > 50000 && has(visible(), "cell")) data[50000] &= ~8ul;
    return 0;
}
int cuMemcpyPeerAsync(void *to, void *a, void *from, void *b, size_t size) {
    if (!has(0, "peer")) memcpy(to, from, size);
    spend(size / 5e9);
    return 0;
}
int cuEventRecord(double *event) { *event = standin_clock; return 0; }
int cuEventDestroy_v2(void *event) { free(event); return 0; }
int cuEventElapsedTime(float *ms, double *a, double *b) { *ms = (*b - *a) * 1000; return 0; }

MAKES(cublasCreate_v2, 1)
int cublasSgemm_v2(void *h, int ta, int tb, int m, int n, int k, float *alpha, float *a, int lda, float *b, int ldb,
                   float *beta, float *c, int ldc) {
    static float *done;
    if (has(visible(), "hang")) pause();
    /* Repeats of one product are only timed. */
    if (done != c || *c != *c)
        for (int i = 0; i < m * n; i++) {
            c[i] = has(visible(), "wrong") && i == 0;
            for (int j = 0; j < k; j++) c[i] += a[i % m * lda + j] * b[i / m * ldb + j];
        }
    done = c;
    spend(2.0 * m * n * k / (has(visible(), "hot") ? 2e12 : has(visible(), "tired") ? 6e12 : 8e12));
    return 0;
}

MAKES(cudnnCreate, 1) MAKES(cudnnCreateTensorDescriptor, 16) MAKES(cudnnCreateFilterDescriptor, 16)
MAKES(cudnnCreateConvolutionDescriptor, 1) OK(cudnnSetConvolution2dDescriptor) OK(cudnnGetConvolutionForwardWorkspaceSize)
int cudnnGetProperty(int which, int *value) { *value = (int[]){9, 10, 2}[which]; return 0; }
int cudnnSetTensor4dDescriptor(int *d, int layout, int type, int n, int c, int h, int w) {
    d[0] = n, d[1] = c, d[2] = h, d[3] = w;
    return 0;
}
int cudnnSetFilter4dDescriptor(int *d, int type, int layout, int n, int c, int h, int w) {
    return cudnnSetTensor4dDescriptor(d, 0, 0, n, c, h, w);
}
int cudnnConvolutionForward(void *h, float *alpha, int *X, float *x, int *W, float *w, void *op, int algorithm,
                            void *workspace, size_t size, float *beta, int *Y, float *y) {
    if (has(visible(), "crash")) raise(SIGSEGV);
    for (int n = 0; n < Y[0]; n++) for (int f = 0; f < Y[1]; f++)
        for (int r = 0; r < Y[2]; r++) for (int s = 0; s < Y[3]; s++, y++) {
            *y = 0;
            for (int c = 0; c < X[1]; c++) for (int i = 0; i < W[2]; i++) for (int j = 0; j < W[3]; j++)
                *y += x[((n * X[1] + c) * X[2] + r + i) * X[3] + s + j] * w[((f * W[1] + c) * W[2] + i) * W[3] + j];
        }
    return 0;
}

/* A handle is the card's index plus one, which is also its bus. What is left out counts as unknown. */
#define READS(name, value) int name(long card, unsigned *out) { *out = value; return 0; }
OK(nvmlInitWithFlags)
int nvmlDeviceGetCount_v2(unsigned *count) { *count = has(3, "missing") ? 3 : 4; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *card) { *card = index + 1; return 0; }
int nvmlDeviceGetHandleByUUID(char *uuid, long *card) { *card = atoi(uuid + 4) + 1; return 0; }
int nvmlDeviceGetUUID(long card, char *uuid) { sprintf(uuid, "GPU-%ld", card - 1); return 0; }
int nvmlDeviceGetName(long card, char *name) { strcpy(name, "NVIDIA GeForce GTX 1080"); return 0; }
int nvmlDeviceGetCudaComputeCapability(long card, int *major, int *minor) { *major = 6; *minor = 1; return 0; }
int nvmlDeviceGetPciInfo_v3(long card, unsigned *info) { info[5] = card; return 0; }
READS(nvmlDeviceGetCurrPcieLinkGeneration, 3)
READS(nvmlDeviceGetCurrPcieLinkWidth, has(card - 1, "narrow") ? 2 : 8)
/* A healthy card shows a hardware slowdown for a moment as its clock changes. A "starved" one shows it throughout. */
static int samples;
READS(nvmlDeviceGetCurrentClocksThrottleReasons,
      (has(card - 1, "hot") ? 0x20 : 0) | (has(card - 1, "starved") || !samples++ ? 0x08 : 0))
READS(nvmlDeviceGetUtilizationRates, has(card - 1, "busy") ? 99 : 0)
