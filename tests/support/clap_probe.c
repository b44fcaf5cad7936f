// A mono CLAP plugin for the host's tests. It declares the interface for itself, and aborts on a call out of turn.
// out = gain * (in, delayed by `delay`) + level + each note's velocity, negative for a note-off, + controller 1's value.
// `level` is saved state: it counts the notes, in thousandths. Each note is sent on an octave higher.
// Its twin, org.sordino.slow, takes up `delay` only after it has processed and been restarted. That one's only input is a
// side chain, and its main output is its second.
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef TITLE
#define TITLE "Test Probe"
#endif
#define NEED(condition) ((condition) ? (void)0 : (fputs("probe: " #condition "\n", stderr), abort()))
typedef uint32_t u32;
typedef struct { u32 size, time; uint16_t space, type; u32 flags; } Header;
typedef struct { Header h; int32_t id; int16_t port, channel, key; double velocity; } Note;
typedef struct { Header h; u32 id; void *cookie; int32_t note; int16_t port, channel, key; double value; } Value;
typedef struct { Header h; uint16_t port; uint8_t data[3]; } Midi;
typedef struct { void *context; u32 (*size)(void *); Header *(*get)(void *, u32); } In;
typedef struct { void *context; bool (*push)(void *, void *); } Out;
typedef struct { float **data; double **wide; u32 channels, latency; uint64_t constant; } Buffer;
typedef struct { int64_t time; u32 frames; void *transport; Buffer *in, *out; u32 ins, outs; In *events; Out *sent; } Process;
typedef struct { void *context; int64_t (*move)(void *, void *, uint64_t); } Stream;
typedef struct { u32 version[3]; void *data, *texts[4], *(*extension)(void *, char *), *(*restart)(void *), *wake; void (*call_back)(void *); } Host;
typedef struct { bool (*is_main)(void *), (*is_audio)(void *); } Threads;
typedef struct { u32 id, flags; void *cookie; char name[256], module[1024]; double low, high, usual; } Parameter;
typedef struct { u32 id; char name[256]; u32 flags, channels; char *type; u32 pair; } AudioPort;
typedef struct { void *table[12]; Host *host; Threads *threads; bool slow, active, started, rescans; double values[5]; int delay, due, notes, at; float line[64]; } Probe;

enum { GAIN, DELAY, TIME, MODE, COUNT, FIRST_ID = 0x80000007u };  // The last three go from 0 to 1, and do nothing.
int living, called_back, activations, time_us, mode, count_set;
static struct { u32 version[3]; char *texts[9]; } descriptors[] = {
    {{1, 2, 0}, {"org.sordino.probe", TITLE}}, {{1, 2, 0}, {"org.sordino.slow", "Slow Probe"}}};
static char *modes[] = {"Soft", "Hard", "2", "Very hard"};
#define ON_MAIN NEED(p->threads->is_main(p->host))
#define ON_AUDIO NEED(p->threads->is_audio(p->host))

static bool init(Probe *p) { p->threads = p->host->extension(p->host, "clap.thread-check"); ON_MAIN; return true; }
static void destroy(Probe *p) { ON_MAIN; NEED(!p->active); free(p); living--; }
static bool activate(Probe *p, double rate, u32 least, u32 most) {
    ON_MAIN; NEED(least && !p->active);
    p->delay = p->due, activations++;
    return p->active = rate > 8000;
}
static void deactivate(Probe *p) { ON_MAIN; NEED(p->active && !p->started); p->active = false; }
static bool start(Probe *p) { ON_AUDIO; NEED(p->active && !p->started); return p->started = true; }
static void stop(Probe *p) { ON_AUDIO; NEED(p->started); p->started = false; }
static void on_main(Probe *p) {
    ON_MAIN; called_back++;
    if (p->active && p->due != p->delay) p->host->restart(p->host);
    if (p->rescans) p->rescans = false, (*(void (**)(void *, u32))p->host->extension(p->host, "clap.params"))(p->host, 1);
}
static void set(Probe *p, Value *v) {
    NEED(v->h.size == sizeof *v && v->key == -1);
    p->values[v->id - FIRST_ID] = v->value;
    if (!p->slow && !p->active) p->due = p->values[DELAY];
    time_us = round(1000 * pow(1e4, p->values[TIME])), mode = p->values[MODE] * 3, count_set = (float)p->values[COUNT] * 10000;
}
// Controller 7 sets the gain, and asks for a rescan. Controller 8 sets it and sends an event.
static void control(Probe *p, Midi *m, Out *out) {
    if (m->data[1] == 7 || m->data[1] == 8) p->values[GAIN] = m->data[2];
    if (m->data[1] == 7) p->rescans = true, p->host->call_back(p->host);
    if (m->data[1] == 8) out->push(out, &(Value){{sizeof(Value), m->h.time, 0, 5}, FIRST_ID + GAIN, .value = m->data[2]});
}

static int32_t process(Probe *p, Process *call) {
    ON_AUDIO; NEED(p->started && call->ins == 1 && call->outs == 2 && !p->threads->is_main(p->host));
    for (u32 frame = 0, next = 0; frame < call->frames; frame++) {
        float click = 0;
        for (Header *h; next < call->events->size(call->events) && (h = call->events->get(call->events, next))->time == frame; next++) {
            if (h->type == 5) set(p, (Value *)h);
            if (h->type == 10) control(p, (Midi *)h, call->sent), click += ((Midi *)h)->data[1] == 1 ? ((Midi *)h)->data[2] : 0;
            if (h->type > 1) continue;
            Note note = *(Note *)h;
            click += h->type ? -1 : note.velocity;
            p->notes += !h->type, note.key += note.key < 0 ? 0 : 12;
            call->sent->push(call->sent, &note);
            p->host->call_back(p->host);
        }
        p->line[++p->at & 63] = call->in->data[0][frame];
        call->out[p->slow].data[0][frame] = p->values[GAIN] * p->line[(p->at - p->delay) & 63] + click + p->notes / 1000.0;
        call->out[!p->slow].data[1][frame] = 9;
    }
    if ((p->due = p->values[DELAY]) != p->delay) p->host->call_back(p->host);  // A latency waits for a restart.
    return p->values[GAIN] < 4;  // The highest gain is an error.
}

static u32 count_parameters(Probe *p) { return 5; }
static bool parameter(Probe *p, u32 index, Parameter *info) {
    *info = (Parameter[]){{0, 0, 0, "Output Gain", "", 0, 4, 1}, {0, 1, 0, "Delay", "", 0, 63, 0}, {0, 0, 0, "Time", "", 0, 1, 0.25},
                          {0, 1, 0, "Mode", "", 0, 1, 1 / 3.0}, {0, 1, 0, "Count", "", 0, 1, 0}}[index];
    info->id = FIRST_ID + index;
    return true;
}
static bool get_value(Probe *p, u32 id, double *value) { ON_MAIN; *value = p->values[id - FIRST_ID]; return true; }
static bool to_text(Probe *p, u32 id, double value, char *text, u32 size) {
    ON_MAIN;
    double ms = pow(1e4, value);
    if (id == FIRST_ID + TIME) return snprintf(text, size, ms < 999.5 ? "%.3g ms" : "%.3g s", ms < 999.5 ? ms : ms / 1000);
    if (id == FIRST_ID + MODE) return snprintf(text, size, "%s", modes[(int)(value * 3)]);
    return id == FIRST_ID + COUNT && snprintf(text, size, "%d", (int)(value * 10000));
}
static bool from_text(Probe *p, u32 id, char *text, double *value) {
    ON_MAIN;
    *value = id == FIRST_ID + TIME ? log10(atof(text) * (strstr(text, " s") ? 1000 : 1)) / 4 : atof(text) / 10000;
    return id != FIRST_ID + MODE;
}
static void flush(Probe *p, In *in, Out *out) { ON_MAIN; NEED(!p->active); for (u32 i = 0; i < in->size(in); i++) set(p, (Value *)in->get(in, i)); }
static u32 count_audio(Probe *p, bool is_input) { return is_input ? 1 : 2; }
static bool audio_port(Probe *p, u32 index, bool is_input, AudioPort *info) { *info = (AudioPort){index, "", index == p->slow, index == p->slow || is_input ? 1 : 2}; return true; }
static u32 count_notes(Probe *p, bool is_input) { return 1; }
static bool note_port(Probe *p, u32 index, bool is_input, u32 *info) { info[1] = 3, info[2] = 1; return true; }
static u32 latency(Probe *p) { ON_MAIN; NEED(p->active); return p->delay; }
static bool save(Probe *p, Stream *s) { ON_MAIN; return s->move(s, &p->notes, 4) == 4 && s->move(s, p->values, 40) == 40; }
static bool load(Probe *p, Stream *s) {
    ON_MAIN; char more;
    bool is_whole = s->move(s, &p->notes, 4) == 4 && s->move(s, p->values, 40) == 40 && s->move(s, &more, 1) == 0;
    return p->due = p->values[DELAY], is_whole;
}

static void *extension(Probe *p, char *name) {
    static void *tables[][7] = {
        {"clap.params", count_parameters, parameter, get_value, to_text, from_text, flush}, {"clap.audio-ports", count_audio, audio_port},
        {"clap.note-ports", count_notes, note_port}, {"clap.latency", latency}, {"clap.state", save, load}};
    for (int i = 0; i < 5; i++) if (!strcmp(name, tables[i][0])) return tables[i] + 1;
    return 0;
}

static u32 count(void *factory) { return 2; }
static void *describe(void *factory, u32 index) { return descriptors + index; }
static Probe *create(void *factory, Host *host, char *id) {
    Probe *p = malloc(sizeof *p);
    bool slow = strstr(id, "slow");
    *p = (Probe){{descriptors + slow, p, init, destroy, activate, deactivate, start, stop, 0, process, extension, on_main}, host};
    p->slow = slow, p->values[GAIN] = 1, p->values[TIME] = 0.25, p->values[MODE] = 1 / 3.0;
    living++;
    return p;
}
static void note(char *word) { char *path = getenv("PROBE_LOG"); if (path) { FILE *log = fopen(path, "a"); fputs(word, log); fclose(log); } }
static bool enter(char *path) { static int calls; NEED(!calls++); note("init "); return true; }
static void leave(void) { NEED(!living); note("deinit "); }
static void *factory(char *id) { static void *table[] = {count, describe, create}; return table; }
struct { u32 version[3]; void *functions[3]; } clap_entry = {{1, 2, 0}, {enter, leave, factory}};
