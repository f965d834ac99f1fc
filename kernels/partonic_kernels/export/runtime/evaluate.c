/* Runs the plans that a call needs, piece by piece. Scratch memory belongs to the call. */
#include "library.h"

/* An array from the event `start` on, or NULL if it was not given. */
#define FROM(type, array, start) ((array) ? (type *)(array) + (start) : NULL)

static void aim(struct arguments *a, const struct rows *rows) {
    a->first = a->constants + rows->first;
    a->length = rows->length;
    a->turns = rows->turns;
    a->step = rows->step;
    a->fallback = rows->fallback;
}

/* `spare` has room for one double for each event of the piece. */
static bool read_out(const struct variant *variant, int mode, const struct call *call, size_t start,
                     struct arguments *a, void *spare) {
    const struct plan *plan = &variant->plans[mode];
    const void *const *in = call->in;
    void *const *out = call->out;
    void *element = FROM(double, out[UMAMI_OUT_MATRIX_ELEMENT], start);
    if (mode == SUM) {
        aim(a, &plan->sum);
        a->total = element;
        return plan->is_direct || variant->add_up(a);
    }
    a->total = spare;
    if (mode == CHANNELS) {
        aim(a, &plan->channels);
        a->table = FROM(double, out[UMAMI_OUT_DIAGRAM_AMP2], start);
        a->random = FROM(double, in[UMAMI_IN_RANDOM_DIAGRAM], start);
        a->chosen = FROM(int, out[UMAMI_OUT_DIAGRAM_INDEX], start);
        return (!a->table || variant->shares(a)) && (!a->chosen || variant->draw(a));
    }
    aim(a, &plan->leading_flows);
    a->random = FROM(double, in[UMAMI_IN_RANDOM_COLOR], start);
    a->chosen = FROM(int, out[UMAMI_OUT_COLOR_INDEX], start);
    if (a->chosen && !variant->draw(a)) return false;

    aim(a, &plan->helicities);
    a->total = element ? element : spare;
    a->given = FROM(int, in[UMAMI_IN_HELICITY_INDEX], start);
    a->random = FROM(double, in[UMAMI_IN_RANDOM_HELICITY], start);
    a->chosen = FROM(int, out[UMAMI_OUT_HELICITY_INDEX], start);
    if (a->given) {
        if (!a->chosen) a->chosen = spare;
        return a->chosen == a->total || variant->pick(a);
    }
    return a->chosen ? variant->draw(a) : variant->add_up(a);
}

/* Returns the place of `bytes` more, on a boundary that suits every vector unit. */
static size_t reserve(size_t *used, size_t bytes) {
    size_t place = *used;
    *used += (bytes + 255) / 256 * 256;
    return place;
}

static bool run(const struct instance *instance, int mode, const struct call *call, struct arguments a) {
    const struct plan *plan = &instance->variant->plans[mode];
    size_t piece = call->count < plan->piece ? call->count : plan->piece, used = 0;
    char *memory = NULL;
    void *spare = NULL;
    if (!plan->is_direct) {
        size_t row = piece * sizeof(double);
        size_t scratch = reserve(&used, plan->scratch_bytes);
        size_t prepared = reserve(&used, plan->prepared_rows * (piece + EVENTS_SIDE_BY_SIDE) * CURRENT_BYTES);
        size_t results = reserve(&used, plan->result_rows * row);
        size_t factors = reserve(&used, row), last = reserve(&used, row);
        if (!(memory = device_allocate(a.device, used, a.stream))) return false;
        a.scratch = memory + scratch;
        a.prepared = memory + prepared;
        a.results = memory + results;
        a.factors = memory + factors;
        spare = memory + last;
    }
    a.parameters = instance->parameters + plan->parameters;
    a.pairs = plan->prepared_rows / 2;
    bool done = true;
    for (size_t start = 0; done && start < call->count; start += piece) {
        a.size = call->count - start < piece ? call->count - start : piece;
        a.momenta = FROM(double, call->in[UMAMI_IN_MOMENTA], start);
        a.event_alpha_s = FROM(double, call->in[UMAMI_IN_ALPHA_S], start);
        if (plan->is_direct) a.results = FROM(double, call->out[UMAMI_OUT_MATRIX_ELEMENT], start);
        done = plan->first(&a) && (!plan->second || plan->second(&a)) &&
               read_out(instance->variant, mode, call, start, &a, spare);
    }
    if (memory) device_release(memory, a.stream);
    return done;
}

bool evaluate(const struct instance *instance, const struct call *call) {
    const void *const *in = call->in;
    void *const *out = call->out;
    struct arguments a = {
        .device = instance->device,
        .stream = out[UMAMI_OUT_GPU_STREAM],
        .constants = instance->constants,
        .size = call->count,
        .layout = COLUMNS,
        .stride = call->stride,
        .stride0 = 1,
        .stride1 = call->stride,
        .stride2 = call->stride * LEGS,
        .scale = SCALE,
        .alpha_s = instance->state.alpha_s,
        .event_alpha_s = in[UMAMI_IN_ALPHA_S],
        .has_event_alpha_s = in[UMAMI_IN_ALPHA_S] != NULL,
        .flavour = in[UMAMI_IN_FLAVOR_INDEX],
        .has_flavour = in[UMAMI_IN_FLAVOR_INDEX] != NULL,
        .total = out[UMAMI_OUT_MATRIX_ELEMENT],
    };
    bool detail = out[UMAMI_OUT_COLOR_INDEX] || out[UMAMI_OUT_HELICITY_INDEX] || in[UMAMI_IN_HELICITY_INDEX];
    if ((detail || a.total) && !run(instance, detail ? DETAIL : SUM, call, a)) return false;
    if (a.total && (a.has_event_alpha_s || a.has_flavour) && !instance->variant->screen(&a)) return false;
    return !(out[UMAMI_OUT_DIAGRAM_AMP2] || out[UMAMI_OUT_DIAGRAM_INDEX]) || run(instance, CHANNELS, call, a);
}
