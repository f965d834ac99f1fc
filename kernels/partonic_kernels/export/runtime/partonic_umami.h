/* Declarations for a library built by `partonic export`.
 *
 * They are binary compatible with version 1 of MadGraph7's UMAMI interface, so madspace's umami.h serves as
 * well; include only one of the two. Keys that these libraries refuse are left out. Every failure is explained
 * by one line on stderr.
 */
#ifndef PARTONIC_UMAMI_H
#define PARTONIC_UMAMI_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void *UmamiHandle;

typedef enum {
    UMAMI_SUCCESS = 0,
    UMAMI_ERROR = 1,
    UMAMI_ERROR_UNSUPPORTED_INPUT = 3,
    UMAMI_ERROR_UNSUPPORTED_OUTPUT = 4,
    UMAMI_ERROR_UNSUPPORTED_META = 6,
    UMAMI_ERROR_MISSING_INPUT = 7,
    UMAMI_ERROR_UNKNOWN_PARAMETER = 8
} UmamiStatus;

typedef enum { UMAMI_DEVICE_CPU = 0, UMAMI_DEVICE_CUDA = 1 } UmamiDevice;

typedef enum {
    UMAMI_META_DEVICE = 0,         /* UmamiDevice */
    UMAMI_META_PARTICLE_COUNT = 1, /* int, like the next three */
    UMAMI_META_DIAGRAM_COUNT = 2,
    UMAMI_META_HELICITY_COUNT = 3,
    UMAMI_META_COLOR_COUNT = 4,
    UMAMI_META_MASSES = 5 /* double[legs] in GeV, of the handle that was made or changed last */
} UmamiMetaKey;

/* The event is the fastest index of every array. Indices count from 0. */
typedef enum {
    UMAMI_IN_MOMENTA = 0,      /* double[4][legs][stride]: E, px, py, pz in GeV. Required. */
    UMAMI_IN_ALPHA_S = 1,      /* double[stride]. Default: the parameter aS. */
    UMAMI_IN_FLAVOR_INDEX = 2, /* int[stride], all 0: a library holds one subprocess */
    UMAMI_IN_RANDOM_COLOR = 3, /* double[stride] in [0, 1], like the next two */
    UMAMI_IN_RANDOM_HELICITY = 4,
    UMAMI_IN_RANDOM_DIAGRAM = 5,
    UMAMI_IN_HELICITY_INDEX = 6 /* int[stride]: take this one term of the sum over helicities */
} UmamiInputKey;

typedef enum {
    UMAMI_OUT_MATRIX_ELEMENT = 0, /* double[stride]; NaN for an event that is not physical */
    UMAMI_OUT_DIAGRAM_AMP2 = 1,   /* double[diagrams][stride]: shares that add up to 1 */
    UMAMI_OUT_COLOR_INDEX = 2,    /* int[stride], like the next two */
    UMAMI_OUT_HELICITY_INDEX = 3,
    UMAMI_OUT_DIAGRAM_INDEX = 4,
    UMAMI_OUT_GPU_STREAM = 5 /* the cudaStream_t itself, in the place of a pointer */
} UmamiOutputKey;

UmamiStatus umami_get_meta(UmamiMetaKey key, void *result);

/* Each gives `*count` flags, indexed by key. Higher keys count as false. */
UmamiStatus umami_supported_inputs(bool const **flags, int *count);
UmamiStatus umami_required_inputs(bool const **flags, int *count);
UmamiStatus umami_supported_outputs(bool const **flags, int *count);

/* `card` is the path of an SLHA card; NULL or "" keeps the exported values. A CUDA handle belongs to the
 * calling thread's current GPU. */
UmamiStatus umami_initialize(UmamiHandle *handle, char const *card);
UmamiStatus umami_free(UmamiHandle handle);

/* Only the model's inputs can be set, and not during a call on that handle. A refusal changes nothing. */
UmamiStatus umami_set_parameter(UmamiHandle handle, char const *name, double real, double imaginary);
UmamiStatus umami_get_parameter(UmamiHandle handle, char const *name, double *real, double *imaginary);

/* Evaluates `count` events from `offset` on. A CUDA library takes device pointers; given a stream it queues
 * its work there and returns at once, and given none it waits for the results. */
UmamiStatus umami_matrix_element(UmamiHandle handle, size_t count, size_t stride, size_t offset,
                                 size_t input_count, UmamiInputKey const *input_keys, void const *const *inputs,
                                 size_t output_count, UmamiOutputKey const *output_keys, void *const *outputs);

#ifdef __cplusplus
}
#endif
#endif
