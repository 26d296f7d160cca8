/* The calls of NVIDIA's runtime that need an answer. build.py makes all others succeed. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include "driver_types.h"

#define MOST_GPUS 8
#define BYTES (80ul << 30)
#define SHARED_BYTES (227 << 10)
#define OLDEST_KERNELS 75
typedef struct { unsigned x, y, z; } Dim;

/* dispatch.py sets `dry` while it is there to compute the values of the kernels that are launched. */
static __thread struct { int dry, launches; } now;
static __thread struct { Dim grid, block; size_t shared; void *stream; } next;
static __thread int device, error;
static int gpus, capability[MOST_GPUS], driver;
static int opened; /* a bit for each GPU on which a real runtime would have made a context */

void *stub_state(void) { return &now; }
int stub_opened(void) { return opened; }
void stub_add_gpu(int its_capability) { capability[gpus++] = its_capability; }
void stub_set_driver(int version) { driver = version; }
static int open_current(void) { __sync_fetch_and_or(&opened, 1 << device); return 0; }

/* Kernels */
static int launch(Dim g, Dim b, size_t shared) {
  open_current();
  if (capability[device] < OLDEST_KERNELS) return error = cudaErrorNoKernelImageForDevice;
  if (!now.dry) return error = cudaErrorNotSupported;
  now.launches++;
  long threads = (long)b.x * b.y * b.z;
  int fits = g.x && g.y && g.z && g.x < 1u << 31 && g.y < 65536 && g.z < 65536
    && threads && threads <= 1024 && b.z <= 64 && shared <= SHARED_BYTES;
  return fits ? 0 : (error = cudaErrorInvalidConfiguration);
}
static int computes(void) { Dim one = {1, 1, 1}; return launch(one, one, 0); }
int cudaLaunchKernel(void *f, Dim g, Dim b, void *a, size_t n) { return launch(g, b, n); }
int __cudaLaunchKernel(void *f, Dim g, Dim b, void *a, size_t n) { return launch(g, b, n); }
int cudaLaunchKernelExC(Dim *config) { return launch(config[0], config[1], 0); }
int __cudaPushCallConfiguration(Dim g, Dim b, size_t n, void *s) {
  next.grid = g, next.block = b, next.shared = n, next.stream = s;
  return 0;
}
int __cudaPopCallConfiguration(Dim *g, Dim *b, size_t *n, void **s) {
  *g = next.grid, *b = next.block, *n = next.shared, *s = next.stream;
  return 0;
}
int cudaFuncGetAttributes(struct cudaFuncAttributes *a) {
  *a = (struct cudaFuncAttributes){
    .maxThreadsPerBlock = 1024, .numRegs = 32, .ptxVersion = 90, .binaryVersion = 90};
  return 0;
}
int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *n) { *n = 4; return 0; }
int cublasLtMatmulAlgoGetHeuristic(void *a, void *b, void *c, void *d, void *e, void *f, void *g,
                                   int wanted, void *results, int *found) {
  *found = 1;
  return 0;
}

/* Errors */
int cudaPeekAtLastError(void) { return error; }
int cudaGetLastError(void) { int last = error; error = 0; return last; }
const char *cudaGetErrorString(int e) {
  if (e == cudaErrorNoKernelImageForDevice) return "no kernel image is available";
  return e == cudaErrorNotSupported ? "a kernel escaped the stub" : "invalid configuration";
}
const char *cudaGetErrorName(int e) { return cudaGetErrorString(e); }

/* Memory: a block's size is kept in a page before it. */
int cudaMalloc(size_t **p, size_t n) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  size_t *block = mmap(0, n + 4096, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (block == MAP_FAILED) return cudaErrorMemoryAllocation;
  *block = n + 4096, *p = block + 512;
  return open_current();
}
int cudaFree(size_t *p) { return p ? munmap(p - 512, p[-512]) : open_current(); }
int cudaHostAlloc(size_t **p, size_t n) { return cudaMalloc(p, n); }
int cudaFreeHost(size_t *p) { return cudaFree(p); }
int cudaMemGetInfo(size_t *left, size_t *all) {
  *left = BYTES - (2ul << 30), *all = BYTES;
  return open_current();
}
int cudaMemcpyAsync(void *to, void *from, size_t n, int kind) {
  now.launches++;
  if (!now.dry) memmove(to, from, n);
  else if (kind == cudaMemcpyDeviceToHost && n <= 8) memset(to, 0, n); /* a count or a status */
  return open_current();
}
int cudaMemcpy(void *to, void *from, size_t n, int k) { return cudaMemcpyAsync(to, from, n, k); }
int cudaMemsetAsync(void *to, int value, size_t n) {
  now.launches++;
  if (!now.dry) memset(to, value, n);
  return open_current();
}
int cudaPointerGetAttributes(struct cudaPointerAttributes *a) { memset(a, 0, 24); return 0; }

/* Devices and streams */
int cudaGetDeviceCount(int *n) {
  *n = gpus;
  return driver < 13000 ? cudaErrorInsufficientDriver : 0;
}
int cudaDriverGetVersion(int *v) { *v = driver; return 0; }
int cudaRuntimeGetVersion(int *v) { *v = 13000; return 0; }
int cudaGetDevice(int *d) { *d = device; return 0; }
int cudaSetDevice(int d) {
  if (d >= gpus) return cudaErrorInvalidDevice;
  device = d;
  return open_current();
}
int cuDevicePrimaryCtxGetState(int d, int *flags, int *active) {
  *flags = 0, *active = opened >> d & 1;
  return 0;
}
int cuCtxGetCurrent(void **context) { *context = &next; return 0; }
int cudaGetDeviceProperties(struct cudaDeviceProp *p, int d) {
  *p = (struct cudaDeviceProp){
    .major = capability[d] / 10, .minor = capability[d] % 10, .totalGlobalMem = BYTES,
    .warpSize = 32, .multiProcessorCount = 132, .maxThreadsPerBlock = 1024,
    .maxThreadsPerMultiProcessor = 2048, .maxBlocksPerMultiProcessor = 32,
    .maxThreadsDim = {1024, 1024, 64}, .maxGridSize = {2147483647, 65535, 65535},
    .sharedMemPerBlock = 48 << 10, .sharedMemPerBlockOptin = SHARED_BYTES, .l2CacheSize = 50 << 20,
    .sharedMemPerMultiprocessor = 228 << 10, .regsPerBlock = 65536, .regsPerMultiprocessor = 65536};
  strcpy(p->name, p->major == 9 ? "Stub H100" : p->major == 7 ? "Stub V100" : "Stub GPU");
  return 0;
}
int cudaDeviceGetAttribute(int *value, int which) {
  static const int known[256] = {
    [cudaDevAttrMaxThreadsPerBlock] = 1024, [cudaDevAttrMaxGridDimX] = 2147483647,
    [cudaDevAttrMaxGridDimY] = 65535, [cudaDevAttrMaxGridDimZ] = 65535,
    [cudaDevAttrMaxSharedMemoryPerBlock] = 48 << 10, [cudaDevAttrWarpSize] = 32,
    [cudaDevAttrMultiProcessorCount] = 132, [cudaDevAttrMaxThreadsPerMultiProcessor] = 2048,
    [cudaDevAttrComputeCapabilityMajor] = 9,
    [cudaDevAttrMaxSharedMemoryPerBlockOptin] = SHARED_BYTES};
  *value = known[which];
  return 0;
}
int cudaDeviceSynchronize(void) { return open_current(); }
int cudaStreamSynchronize(void) { return open_current(); }
int cudaDeviceGetStreamPriorityRange(int *low, int *high) { *low = 0, *high = -5; return 0; }
int cudaStreamIsCapturing(void *s, int *status) { *status = 0; return 0; }
int cudaStreamGetCaptureInfo(void *s, int *status) { *status = 0; return 0; }
