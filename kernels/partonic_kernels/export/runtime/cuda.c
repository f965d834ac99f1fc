/* An NVIDIA GPU, through the driver's API. The driver is loaded at run time, so that the library needs no CUDA
 * toolkit, links on a machine without a GPU, and works beside any version of the CUDA runtime. */
#include "library.h"

#include <dlfcn.h>
#include <pthread.h>

const UmamiDevice device_kind = UMAMI_DEVICE_CUDA;

/* Values of the driver's enumerations. */
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, MOST_SHARED_BYTES = 97 };
enum { POINTER_ON_DEVICE = 3, FUNCTION_SHARED_BYTES = 8, POOL_RELEASE_THRESHOLD = 4 };
enum { ALLOCATION_PINNED = 1, LOCATION_DEVICE = 1 };

struct pool_properties {
    int allocation, handle_types, location, ordinal;
    void *zeros[9];
};

#define DRIVER_FUNCTIONS(X)                                                                                   \
    X(cuInit, unsigned)                                                                                       \
    X(cuGetErrorString, int, const char **)                                                                   \
    X(cuDeviceGet, int *, int)                                                                                \
    X(cuDeviceGetAttribute, int *, int, int)                                                                  \
    X(cuDevicePrimaryCtxRetain, void **, int)                                                                 \
    X(cuDevicePrimaryCtxRelease_v2, int)                                                                      \
    X(cuCtxGetCurrent, void **)                                                                               \
    X(cuCtxGetDevice, int *)                                                                                  \
    X(cuCtxPushCurrent_v2, void *)                                                                            \
    X(cuCtxPopCurrent_v2, void **)                                                                            \
    X(cuCtxSynchronize, void)                                                                                 \
    X(cuStreamSynchronize, void *)                                                                            \
    X(cuModuleLoadData, void **, const void *)                                                                \
    X(cuModuleUnload, void *)                                                                                 \
    X(cuModuleGetFunction, void **, void *, const char *)                                                     \
    X(cuFuncSetAttribute, void *, int, int)                                                                   \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,   \
      void **, void **)                                                                                       \
    X(cuPointerGetAttribute, void *, int, const void *)                                                       \
    X(cuMemAlloc_v2, void *, size_t)                                                                          \
    X(cuMemFree_v2, const void *)                                                                             \
    X(cuMemcpyHtoD_v2, const void *, const void *, size_t)                                                    \
    X(cuMemPoolCreate, void **, const struct pool_properties *)                                               \
    X(cuMemPoolSetAttribute, void *, int, void *)                                                             \
    X(cuMemPoolDestroy, void *)                                                                               \
    X(cuMemAllocFromPoolAsync, void **, size_t, void *, void *)                                               \
    X(cuMemFreeAsync, void *, void *)

#define DECLARE(name, ...) static int (*name)(__VA_ARGS__);
DRIVER_FUNCTIONS(DECLARE)

static bool has_driver;

static void load_driver(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
#define LOAD(name, ...) &&(*(void **)&name = dlsym(driver, #name))
    has_driver = driver DRIVER_FUNCTIONS(LOAD);
}

static bool succeeded(const char *function, int status) {
    if (!status) return true;
    const char *text = NULL;
    cuGetErrorString(status, &text);
    return complain("%s failed: %s", function, text ? text : "unknown error");
}

#define TRY(function, ...) succeeded(#function, function(__VA_ARGS__))

struct device {
    const struct variant *variant;
    void *context, *pool, *modules[MOST_KERNELS], *functions[MOST_KERNELS];
    int ordinal;
    bool retained;
};

/* Machine code also runs on the later GPUs of its major version, if their shared memory is enough. */
static bool choose_variant(struct device *device) {
    int major, minor, shared_bytes;
    if (!TRY(cuDeviceGetAttribute, &major, CAPABILITY_MAJOR, device->ordinal) ||
        !TRY(cuDeviceGetAttribute, &minor, CAPABILITY_MINOR, device->ordinal) ||
        !TRY(cuDeviceGetAttribute, &shared_bytes, MOST_SHARED_BYTES, device->ordinal))
        return false;
    for (const struct variant *variant = variants; variant < variants + VARIANTS; ++variant) {
        bool fits = variant->level / 10 == major && variant->level % 10 <= minor;
        for (size_t i = 0; i < variant->kernel_count; ++i) fits &= variant->kernels[i].shared_bytes <= shared_bytes;
        if (fits) {
            device->variant = variant;
            return true;
        }
    }
    return complain("this library is for %s; export it again with --architecture sm_%d%d", architectures, major, minor);
}

static bool load(struct instance *instance) {
    struct device *device = instance->device;
    if (!TRY(cuCtxGetDevice, &device->ordinal) || !choose_variant(device)) return false;
    const struct variant *variant = instance->variant = device->variant;
    for (size_t i = 0; i < variant->kernel_count; ++i) {
        const struct cuda_kernel *kernel = &variant->kernels[i];
        if (!TRY(cuModuleLoadData, &device->modules[i], kernel->image) ||
            !TRY(cuModuleGetFunction, &device->functions[i], device->modules[i], kernel->name) ||
            !TRY(cuFuncSetAttribute, device->functions[i], FUNCTION_SHARED_BYTES, kernel->shared_bytes))
            return false;
    }
    /* A pool of its own keeps scratch memory between calls without changing the host program's pool. */
    struct pool_properties properties = {ALLOCATION_PINNED, 0, LOCATION_DEVICE, device->ordinal, {0}};
    return TRY(cuMemPoolCreate, &device->pool, &properties) &&
           TRY(cuMemPoolSetAttribute, device->pool, POOL_RELEASE_THRESHOLD, &(uint64_t){UINT64_MAX}) &&
           TRY(cuMemAlloc_v2, &instance->parameters, variant->parameter_count * sizeof(number)) &&
           TRY(cuMemAlloc_v2, &instance->constants, variant->constant_bytes) &&
           TRY(cuMemcpyHtoD_v2, instance->constants, variant->constants, variant->constant_bytes);
}

bool device_open(struct instance *instance) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    if (!has_driver) return complain("this library needs an NVIDIA driver (libcuda.so.1) of CUDA 12 or later");
    struct device *device = instance->device = calloc(1, sizeof *device);
    if (!device) return complain("out of memory");
    if (!TRY(cuInit, 0) || !TRY(cuCtxGetCurrent, &device->context)) return false;
    if (!device->context) { /* the CUDA runtime would take this one too */
        device->retained = TRY(cuDeviceGet, &device->ordinal, 0) &&
                           TRY(cuDevicePrimaryCtxRetain, &device->context, device->ordinal);
        if (!device->retained) return false;
    }
    if (!device_enter(device)) return false;
    bool done = load(instance);
    return device_leave(device, done) && done;
}

/* Failures pass in silence here, since the driver may have shut down at the program's exit. */
void device_close(struct instance *instance) {
    struct device *device = instance->device;
    if (device && device->context && !cuCtxPushCurrent_v2(device->context)) {
        cuCtxSynchronize();
        for (int i = 0; i < MOST_KERNELS; ++i)
            if (device->modules[i]) cuModuleUnload(device->modules[i]);
        if (device->pool) cuMemPoolDestroy(device->pool);
        if (instance->parameters) cuMemFree_v2(instance->parameters);
        if (instance->constants) cuMemFree_v2(instance->constants);
        cuCtxPopCurrent_v2(&(void *){NULL});
        if (device->retained) cuDevicePrimaryCtxRelease_v2(device->ordinal);
    }
    free(device);
}

/* Work that is queued on any stream still reads the old values, and later work must find the new ones. */
bool device_set_parameters(struct instance *instance, const number *parameters) {
    if (!device_enter(instance->device)) return false;
    size_t bytes = instance->variant->parameter_count * sizeof(number);
    bool done = TRY(cuCtxSynchronize) && TRY(cuMemcpyHtoD_v2, instance->parameters, parameters, bytes);
    return device_leave(instance->device, done) && done;
}

bool device_enter(struct device *device) { return TRY(cuCtxPushCurrent_v2, device->context); }

bool device_leave(struct device *device, bool wait) {
    bool done = !wait || TRY(cuStreamSynchronize, NULL);
    return TRY(cuCtxPopCurrent_v2, &(void *){NULL}) && done;
}

bool device_reaches(const void *pointer) { return !cuPointerGetAttribute(&(void *){NULL}, POINTER_ON_DEVICE, pointer); }

void *device_allocate(struct device *device, size_t bytes, void *stream) {
    void *memory;
    return TRY(cuMemAllocFromPoolAsync, &memory, bytes, device->pool, stream) ? memory : NULL;
}

void device_release(void *memory, void *stream) { TRY(cuMemFreeAsync, memory, stream); }

bool device_launch(const struct arguments *a, int kernel, int64_t blocks, int threads, void **list) {
    int shared_bytes = a->device->variant->kernels[kernel].shared_bytes;
    return TRY(cuLaunchKernel, a->device->functions[kernel], blocks, 1, 1, threads, 1, 1, shared_bytes, a->stream,
               list, NULL);
}
