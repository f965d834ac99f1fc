/* Reads an SLHA card by the rules of model/slha.py and model/inputs.py. */
#include "library.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdio.h>

struct entry {
    double value;
    int line; /* 0 if the card lacks it */
};

struct reader {
    const char *path;
    int line, entries;
    const char *block;
    struct entry given[INPUTS], masses[PARTICLES], widths[PARTICLES];
};

#define AT_LINE(reader, line, format, ...) complain("%s, line %d: " format, (reader)->path, line, ##__VA_ARGS__)
#define HERE(reader, ...) AT_LINE(reader, (reader)->line, __VA_ARGS__)

static bool is(const char *word, const char *other) { return word && !strcmp(word, other); }

static bool is_among(const char *word, const char *const *list) {
    while (*list && !is(word, *list)) ++list;
    return *list;
}

/* As Fortran reads it, whatever the host program's locale: 1.73d2, or 1.0+100 for 1e100. */
static bool read_number(const char *word, double *value) {
    char text[256], *end = text;
    if (strlen(word) > 120 || word[strspn(word, "0123456789+-.edq")]) return false;
    for (const char *c = word; *c; ++c) {
        if ((*c == '+' || *c == '-') && c > word && !isalpha(c[-1]) && strlen(c) == 4) *end++ = 'e';
        *end++ = isalpha(*c) ? 'e' : *c;
    }
    *end = '\0';
    locale_t locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    *value = strtod_l(text, &end, locale);
    freelocale(locale);
    return end != text && !*end && isfinite(*value);
}

static bool same_key(const struct key *a, const struct key *b) {
    return is(a->block, b->block) && a->length == b->length && !memcmp(a->indices, b->indices, sizeof a->indices);
}

static bool note(struct reader *reader, struct entry *entry, double value) {
    if (entry->line && entry->value != value) return HERE(reader, "this has another value on line %d", entry->line);
    *entry = (struct entry){value, reader->line};
    return true;
}

static bool read_entry(struct reader *reader, char **words, int count) {
    struct key key = {reader->block, count - 1, {0}};
    bool is_width = is(key.block, "decay"), is_mass = is(key.block, "mass"), is_known = is_width || is_mass;
    bool is_auto = is_width && !strncmp(words[count - 1], "auto", 4);
    double value = NAN;
    bool is_valid = key.length <= MOST_INDICES && (is_auto || read_number(words[count - 1], &value));
    for (int i = 0; is_valid && i < key.length; ++i) {
        char *end;
        key.indices[i] = strtol(words[i], &end, 10);
        is_valid = !*end;
    }
    if (!is_valid) return HERE(reader, "expected whole-number indices and one number");
    ++reader->entries;
    for (int i = 0; i < INPUTS; ++i) {
        is_known |= is(key.block, inputs[i].key.block);
        if (!same_key(&key, &inputs[i].key)) continue;
        if (is_auto && inputs[i].role < REPEATED)
            return HERE(reader, "%s is given as 'Auto', but widths are read, not computed", names[i]);
        return note(reader, &reader->given[i], value);
    }
    for (int i = 0; (is_width || is_mass) && key.length == 1 && i < PARTICLES; ++i)
        if (particles[i].pdg == key.indices[0]) return note(reader, &(is_mass ? reader->masses : reader->widths)[i], value);
    if (value == 0 || is_among(key.block, idle_blocks)) return true;
    if (!is_known) return HERE(reader, "the model has no block '%.40s'", key.block);
    HERE(reader, "the model has no use for this entry");
    return true;
}

static bool read_line(struct reader *reader, char *line) {
    char *words[32], *rest;
    int count = 0;
    line[strcspn(line, "#!")] = '\0';
    for (char *c = line; *c; ++c) {
        if (!strncmp(c, "\xc2\xa0", 2)) c[0] = c[1] = ' '; /* a no-break space, from a pasted card */
        if (*c >= 'A' && *c <= 'Z') *c += 'a' - 'A';
    }
    for (; count < 32 && (words[count] = strtok_r(count ? NULL : line, " \t\v\f", &rest)); ++count) continue;
    if (!count) return true;
    if (is(words[0], "block") && count > 1) {
        reader->block = words[1];
        return count == 2 || words[2][0] == 'q' || is_among(words[1], text_blocks) ||
               HERE(reader, "unexpected '%.40s' after the block's name", words[2]);
    }
    if (is(words[0], "decay") || is(words[0], "xsection")) reader->block = words[0];
    if (is(words[0], "decay"))
        return count == 3 ? read_entry(reader, words + 1, 2) : HERE(reader, "expected 'DECAY <PDG code> <width>'");
    if (is(reader->block, "decay"))
        return (count > 2 && read_number(words[0], &(double){0}) && atoi(words[1]) == count - 2) ||
               HERE(reader, "expected a branching ratio");
    if (!reader->block) return HERE(reader, "expected 'Block' or 'DECAY'");
    return is_among(reader->block, text_blocks) || read_entry(reader, words, count);
}

static bool read_text(struct reader *reader, char *text, size_t length) {
    if (length > MOST_CARD_BYTES) return complain("%s is over the limit of %d MiB", reader->path, MOST_CARD_BYTES >> 20);
    if (strlen(text) < length) return complain("%s is not UTF-8 text; save it as UTF-8", reader->path);
    if (!strncmp(text, "\xef\xbb\xbf", 3)) text += 3;
    for (reader->line = 1; *text; ++reader->line) {
        char *line = text, *end = text + strcspn(text, "\r\n");
        text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
        *end = '\0';
        if (!read_line(reader, line)) return false;
    }
    return reader->entries || complain("%s holds no parameter", reader->path);
}

/* MadGraph leaves out the Yukawa coupling of a massless fermion. */
static bool is_idle_yukawa(const struct reader *reader, struct key key) {
    if (!is(key.block, "yukawa")) return false;
    key.block = "mass";
    for (int i = 0; i < INPUTS; ++i)
        if (same_key(&key, &inputs[i].key)) return reader->given[i].line && reader->given[i].value == 0;
    return false;
}

static bool take_inputs(const struct reader *reader, double *values) {
    bool is_complete = true;
    for (int i = 0; i < INPUTS; ++i) {
        values[i] = reader->given[i].value;
        if (reader->given[i].line) continue;
        is_complete = false;
        if (inputs[i].role == REQUIRED && !is_idle_yukawa(reader, inputs[i].key))
            return complain("%s lacks %s (in %s)", reader->path, names[i], inputs[i].key.block);
    }
    for (int i = 0; i < INPUTS; ++i) {
        const struct input *input = &inputs[i];
        int line = reader->given[i].line;
        bool is_bound = input->role == HELD || (input->role == REPEATED && !is_complete);
        if (input->role < SETTLED || (line && !is_bound)) continue;
        values[i] = input->settled * (input->twin < 0 ? 1 : values[input->twin]);
        if (line && reader->given[i].value != values[i])
            AT_LINE(reader, line, "%s stays %g, since the exported model settles it", names[i], values[i]);
    }
    return true;
}

static void compare(const struct reader *reader, const char *what, const struct entry *given, const double *derived) {
    for (int i = 0; i < PARTICLES; ++i)
        if (given[i].line && !(fabs(given[i].value - derived[i]) <= 1e-4 * fabs(derived[i])))
            AT_LINE(reader, given[i].line, "the %s of %s is no input of the model, which makes it %.7g GeV", what,
                    particles[i].name, derived[i]);
}

bool read_card(struct state *state, const char *path) {
    struct reader reader = {.path = path};
    char *text = calloc(MOST_CARD_BYTES + 2, 1);
    FILE *file = text ? fopen(path, "rb") : NULL;
    size_t length = file ? fread(text, 1, MOST_CARD_BYTES + 1, file) : 0;
    bool done = (file && !ferror(file)) || complain("cannot read the card '%s': %s", path, strerror(errno));
    if (file) fclose(file);
    done = done && read_text(&reader, text, length) && take_inputs(&reader, state->inputs) &&
           derive_or_complain(state, path);
    free(text);
    if (done) {
        compare(&reader, "mass", reader.masses, state->masses);
        compare(&reader, "width", reader.widths, state->widths);
    }
    return done;
}
