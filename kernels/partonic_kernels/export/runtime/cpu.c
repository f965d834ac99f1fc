/* The CPU: kernels are linked in, and run in the caller's thread. */
#include "library.h"

const UmamiDevice device_kind = UMAMI_DEVICE_CPU;

static int level_of_this_cpu(void) {
#ifdef __x86_64__
#define HAS(feature) __builtin_cpu_supports(feature)
    if (!(HAS("sse4.2") && HAS("popcnt"))) return 1;
    if (!(HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))) return 2;
    return HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") && HAS("avx512dq") && HAS("avx512vl") ? 4 : 3;
#else
    return 0;
#endif
}

bool device_open(struct instance *instance) {
    int level = level_of_this_cpu();
    for (int i = VARIANTS - 1; i >= 0 && variants[i].level <= level; --i) instance->variant = &variants[i];
    if (!instance->variant)
        return complain("this library is for %s; export it again with --architecture x86-64-v%d", architectures, level);
    instance->constants = instance->variant->constants;
    instance->parameters = calloc(instance->variant->parameter_count, sizeof(number));
    return instance->parameters || complain("out of memory");
}

void device_close(struct instance *instance) { free(instance->parameters); }

bool device_set_parameters(struct instance *instance, const number *parameters) {
    memcpy(instance->parameters, parameters, instance->variant->parameter_count * sizeof(number));
    return true;
}

bool device_enter(struct device *device) { return true; }
bool device_leave(struct device *device, bool wait) { return true; }
bool device_reaches(const void *pointer) { return true; }

void *device_allocate(struct device *device, size_t bytes, void *stream) {
    void *memory = aligned_alloc(256, bytes);
    if (!memory) complain("out of memory");
    return memory;
}

void device_release(void *memory, void *stream) { free(memory); }
