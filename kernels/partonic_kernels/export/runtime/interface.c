/* The functions that a host program calls. */
#include "library.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

bool complain(const char *format, ...) {
    char line[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    fprintf(stderr, "partonic (%s): %s\n", process_name, line);
    return false;
}

#define REFUSE(status, ...) (complain(__VA_ARGS__), status)

static pthread_mutex_t masses_lock = PTHREAD_MUTEX_INITIALIZER;
static double latest_masses[LEGS] = EXPORTED_MASSES;

bool derive_or_complain(struct state *state, const char *source) {
    const char *reason = derive(state);
    return !reason || complain("%s: %s", source, reason);
}

/* Makes a derived state the instance's own. */
static bool adopt(struct instance *instance, const struct state *state) {
    const struct variant *variant = instance->variant;
    number *parameters = calloc(variant->parameter_count, sizeof(number));
    if (!parameters) return complain("out of memory");
    for (const struct term *term = variant->terms; term < variant->terms + variant->term_count; ++term)
        parameters[term->parameter] += term->factor * state->values[term->place];
    bool done = device_set_parameters(instance, parameters);
    free(parameters);
    if (!done) return false;
    instance->state = *state;
    pthread_mutex_lock(&masses_lock);
    memcpy(latest_masses, state->leg_masses, sizeof latest_masses);
    pthread_mutex_unlock(&masses_lock);
    return true;
}

UmamiStatus umami_get_meta(UmamiMetaKey key, void *result) {
    const int numbers[] = {device_kind, LEGS, DIAGRAMS, HELICITIES, COLOUR_FLOWS};
    if ((unsigned)key > UMAMI_META_MASSES) return UMAMI_ERROR_UNSUPPORTED_META;
    if (!result) return REFUSE(UMAMI_ERROR, "umami_get_meta was given a null pointer");
    if (key == UMAMI_META_MASSES) {
        pthread_mutex_lock(&masses_lock);
        memcpy(result, latest_masses, sizeof latest_masses);
        pthread_mutex_unlock(&masses_lock);
    } else {
        *(int *)result = numbers[key];
    }
    return UMAMI_SUCCESS;
}

static const bool takes[INPUT_KEYS] = {true, true, true, true, true, true, true};
static const bool needs[INPUT_KEYS] = {[UMAMI_IN_MOMENTA] = true};
static const bool gives[OUTPUT_KEYS] = {true, DIAGRAMS > 0, true, true, DIAGRAMS > 0, true};

static UmamiStatus list(const bool *ours, int length, bool const **flags, int *count) {
    *flags = ours;
    *count = length;
    return UMAMI_SUCCESS;
}

UmamiStatus umami_supported_inputs(bool const **flags, int *count) { return list(takes, INPUT_KEYS, flags, count); }
UmamiStatus umami_required_inputs(bool const **flags, int *count) { return list(needs, INPUT_KEYS, flags, count); }
UmamiStatus umami_supported_outputs(bool const **flags, int *count) { return list(gives, OUTPUT_KEYS, flags, count); }

UmamiStatus umami_initialize(UmamiHandle *handle, char const *card) {
    if (!handle) return REFUSE(UMAMI_ERROR, "umami_initialize was given no place for the handle");
    *handle = NULL;
    struct state state;
    for (int i = 0; i < INPUTS; ++i) state.inputs[i] = inputs[i].exported;
    if (!(card && *card ? read_card(&state, card) : derive_or_complain(&state, "the exported parameters")))
        return UMAMI_ERROR;
    struct instance *instance = calloc(1, sizeof *instance);
    if (!instance) return REFUSE(UMAMI_ERROR, "out of memory");
    if (!device_open(instance) || !adopt(instance, &state)) {
        umami_free(instance);
        return UMAMI_ERROR;
    }
    *handle = instance;
    return UMAMI_SUCCESS;
}

UmamiStatus umami_free(UmamiHandle handle) {
    if (handle) device_close(handle);
    free(handle);
    return UMAMI_SUCCESS;
}

/* A name may have MadGraph's prefix, and any letter case that leaves it unique. Returns -1 for no match. */
static int find_name(const char *name) {
    int found = -1, matches = 0;
    for (int i = 0; i < NAMES; ++i) {
        if (!strcmp(name, names[i])) return i;
        if (!strcasecmp(name, names[i])) found = i, ++matches;
    }
    return matches == 1 ? found : strncasecmp(name, "mdl_", 4) ? -1 : find_name(name + 4);
}

UmamiStatus umami_set_parameter(UmamiHandle handle, char const *name, double real, double imaginary) {
    (void)imaginary; /* all inputs are real */
    struct instance *instance = handle;
    if (!instance || !name) return REFUSE(UMAMI_ERROR, "umami_set_parameter was given a null pointer");
    int place = find_name(name);
    if (place < 0) return REFUSE(UMAMI_ERROR_UNKNOWN_PARAMETER, "unknown parameter '%.100s'", name);
    if (place >= INPUTS) return REFUSE(UMAMI_ERROR_UNKNOWN_PARAMETER, "%s cannot be set, since it is derived", name);
    if (!isfinite(real)) return REFUSE(UMAMI_ERROR, "%s must be finite, not %g", name, real);
    struct state state = instance->state;
    state.inputs[place] = real;
    for (int i = 0; i < INPUTS; ++i)
        if (inputs[i].twin == place) state.inputs[i] = real * inputs[i].settled;
    return derive_or_complain(&state, name) && adopt(instance, &state) ? UMAMI_SUCCESS : UMAMI_ERROR;
}

UmamiStatus umami_get_parameter(UmamiHandle handle, char const *name, double *real, double *imaginary) {
    const struct instance *instance = handle;
    if (!instance || !name || !real) return REFUSE(UMAMI_ERROR, "umami_get_parameter was given a null pointer");
    int place = find_name(name);
    if (place < 0) return REFUSE(UMAMI_ERROR_UNKNOWN_PARAMETER, "unknown parameter '%.100s'", name);
    *real = creal(instance->state.named[place]);
    if (imaginary) *imaginary = cimag(instance->state.named[place]);
    return UMAMI_SUCCESS;
}

static const char *missing_input(const struct call *call) {
    const void *const *in = call->in;
    if (!in[UMAMI_IN_MOMENTA]) return "UMAMI_IN_MOMENTA";
    if (call->out[UMAMI_OUT_COLOR_INDEX] && !in[UMAMI_IN_RANDOM_COLOR]) return "UMAMI_IN_RANDOM_COLOR";
    if (call->out[UMAMI_OUT_DIAGRAM_INDEX] && !in[UMAMI_IN_RANDOM_DIAGRAM]) return "UMAMI_IN_RANDOM_DIAGRAM";
    if (call->out[UMAMI_OUT_HELICITY_INDEX] && !in[UMAMI_IN_RANDOM_HELICITY] && !in[UMAMI_IN_HELICITY_INDEX])
        return "UMAMI_IN_RANDOM_HELICITY";
    return NULL;
}

static bool reaches_arrays(const struct call *call) {
    for (int key = 0; key < INPUT_KEYS; ++key)
        if (call->in[key] && !device_reaches(call->in[key]))
            return complain("the input with key %d is not in the GPU's memory", key);
    for (int key = 0; key < UMAMI_OUT_GPU_STREAM; ++key)
        if (call->out[key] && !device_reaches(call->out[key]))
            return complain("the output with key %d is not in the GPU's memory", key);
    return true;
}

UmamiStatus umami_matrix_element(UmamiHandle handle, size_t count, size_t stride, size_t offset,
                                 size_t input_count, UmamiInputKey const *input_keys, void const *const *given,
                                 size_t output_count, UmamiOutputKey const *output_keys, void *const *wanted) {
    const struct instance *instance = handle;
    if (!instance) return REFUSE(UMAMI_ERROR, "umami_matrix_element was given no handle");
    if (count > stride || offset > stride - count)
        return REFUSE(UMAMI_ERROR, "%zu events from offset %zu do not fit in a stride of %zu", count, offset, stride);
    if (!count) return UMAMI_SUCCESS;

    struct call call = {.count = count, .stride = stride};
    bool has_stream = false;
    for (size_t i = 0; i < input_count; ++i) {
        unsigned key = input_keys[i];
        if (key >= INPUT_KEYS) return REFUSE(UMAMI_ERROR_UNSUPPORTED_INPUT, "input key %u is not supported", key);
        if (!given[i]) return REFUSE(UMAMI_ERROR_MISSING_INPUT, "the input with key %u is a null pointer", key);
        bool is_index = key == UMAMI_IN_FLAVOR_INDEX || key == UMAMI_IN_HELICITY_INDEX;
        call.in[key] = (const char *)given[i] + offset * (is_index ? sizeof(int) : sizeof(double));
    }
    for (size_t i = 0; i < output_count; ++i) {
        unsigned key = output_keys[i];
        if (key >= OUTPUT_KEYS || !gives[key])
            return REFUSE(UMAMI_ERROR_UNSUPPORTED_OUTPUT, "output key %u is not supported", key);
        if (key == UMAMI_OUT_GPU_STREAM) {
            call.out[key] = wanted[i];
            has_stream = true;
            continue;
        }
        if (!wanted[i]) return REFUSE(UMAMI_ERROR, "the output with key %u is a null pointer", key);
        call.out[key] = (char *)wanted[i] + offset * (key > UMAMI_OUT_DIAGRAM_AMP2 ? sizeof(int) : sizeof(double));
    }
    const char *missing = missing_input(&call);
    if (missing) return REFUSE(UMAMI_ERROR_MISSING_INPUT, "this call needs %s", missing);

    if (!device_enter(instance->device)) return UMAMI_ERROR;
    bool done = reaches_arrays(&call) && evaluate(instance, &call);
    return device_leave(instance->device, !has_stream) && done ? UMAMI_SUCCESS : UMAMI_ERROR;
}
