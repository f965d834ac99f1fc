/* What the parts of an exported library share. sizes.h, model.c and plans.c are generated for the process. */
#define _GNU_SOURCE
#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "partonic_umami.h"
#include "sizes.h"

typedef double _Complex number;

/* Prints one line on stderr, and returns false. */
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);

/* Parameters */

enum { MOST_INDICES = 8 };

struct key {
    const char *block; /* in lower case; "decay" for a width */
    int length;
    long indices[MOST_INDICES];
};

/* What becomes of an input that a card lacks, or gives although the model's restriction settles it. */
enum role {
    REQUIRED,
    OPTIONAL, /* zero unless given */
    SETTLED,  /* takes its settled value unless given */
    REPEATED, /* settled, whatever a card for the restricted model says */
    HELD      /* settled, whatever any card says */
};

struct input {
    struct key key;
    double exported;
    enum role role;
    int twin;       /* the input that a settled one follows, or -1 */
    double settled; /* its value, or its ratio to the twin */
};

struct particle {
    long pdg;
    const char *name;
};

struct state {
    double inputs[INPUTS];
    number named[NAMES]; /* the inputs, then the derived parameters */
    double masses[PARTICLES], widths[PARTICLES], leg_masses[LEGS];
    double alpha_s;
    number values[VALUES]; /* what the kernels' parameters are sums of */
};

extern const char process_name[];
extern const char *const names[NAMES];
extern const struct input inputs[INPUTS];
extern const struct particle particles[PARTICLES];
extern const char *const idle_blocks[]; /* those that set nothing; ends in NULL, like the next */
extern const char *const text_blocks[];

/* Fills a state from its inputs. Returns NULL, or why the kernels cannot serve these values. */
const char *derive(struct state *state);
bool derive_or_complain(struct state *state, const char *source);
bool read_card(struct state *state, const char *path);

/* Kernels */

struct device;

/* The arguments of all kernels, by their names in Python. A launch takes those that it needs. */
struct arguments {
    struct device *device;
    void *stream, *scratch;
    const char *constants;
    int64_t size, stride0, stride1, stride2, pairs, stride;
    int32_t layout, length, turns, step, fallback;
    bool has_event_alpha_s, has_flavour;
    double alpha_s, scale;
    const void *parameters, *momenta, *packed, *event_alpha_s, *first, *random, *flavour, *given;
    void *prepared, *factors, *results, *total, *chosen, *table;
};

typedef bool launcher(const struct arguments *);

struct rows {
    size_t first; /* its place among the constants */
    int32_t length, turns, step, fallback;
};

enum { SUM, DETAIL, CHANNELS, MODES };

struct plan {
    launcher *first, *second; /* an inline plan has no second */
    size_t parameters;        /* where its own start among the variant's */
    size_t piece, prepared_rows, result_rows, scratch_bytes;
    bool is_direct;
    struct rows sum, helicities, leading_flows, channels;
};

/* The kernels' parameter at `parameter` has the term `factor` x the value at `place`. */
struct term {
    int parameter, place;
    number factor;
};

struct cuda_kernel {
    const char *image, *name;
    int shared_bytes;
};

/* All that was built for one architecture. */
struct variant {
    int level; /* that of x86-64 or 0, or 10 x the compute capability */
    const char *constants;
    size_t constant_bytes, parameter_count, term_count, kernel_count;
    const struct term *terms;
    const struct cuda_kernel *kernels;
    launcher *draw, *add_up, *pick, *shares, *screen;
    struct plan plans[MODES];
};

extern const struct variant variants[VARIANTS]; /* the highest level first */
extern const char architectures[];

/* Devices: cpu.c or cuda.c */

struct instance {
    struct state state;
    const struct variant *variant;
    struct device *device;
    const char *constants; /* on the device, like the next */
    number *parameters;
};

extern const UmamiDevice device_kind;

/* Sets all of an instance but its state. device_close follows even if this fails. */
bool device_open(struct instance *);
void device_close(struct instance *);
bool device_set_parameters(struct instance *, const number *parameters);
/* The calls below stand between device_enter and device_leave. */
bool device_enter(struct device *);
bool device_leave(struct device *, bool wait);
bool device_reaches(const void *pointer);
void *device_allocate(struct device *, size_t bytes, void *stream);
void device_release(void *memory, void *stream);
bool device_launch(const struct arguments *, int kernel, int64_t blocks, int threads, void **list);

/* One call of umami_matrix_element. The arrays are indexed by key, and start at the first event wanted. */

enum { INPUT_KEYS = UMAMI_IN_HELICITY_INDEX + 1, OUTPUT_KEYS = UMAMI_OUT_GPU_STREAM + 1 };

struct call {
    size_t count, stride;
    const void *in[INPUT_KEYS];
    void *out[OUTPUT_KEYS];
};

bool evaluate(const struct instance *, const struct call *);
