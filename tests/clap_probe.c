// A mono CLAP plugin for the host's tests. It declares the interface for itself, and aborts on a call out of turn.
// out = gain * (in, delayed by `delay`) + level + each note's velocity, negative for a note-off, + each controller's value.
// `level` is saved state: it counts the notes, in thousandths. Each note is sent on an octave higher.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
typedef struct { void *table[12]; Host *host; Threads *threads; bool active, started; double gain, delay; int notes, at; float line[64]; } Probe;

enum { GAIN = 1, DELAY = 0x80000007u };
int living, called_back;
static struct { u32 version[3]; char *texts[9]; } descriptor = {{1, 2, 0}, {"org.sordino.probe", "Test Probe"}};
#define ON_MAIN NEED(p->threads->is_main(p->host))
#define ON_AUDIO NEED(p->threads->is_audio(p->host))

static bool init(Probe *p) { p->threads = p->host->extension(p->host, "clap.thread-check"); ON_MAIN; return true; }
static void destroy(Probe *p) { ON_MAIN; NEED(!p->active); free(p); living--; }
static bool activate(Probe *p, double rate, u32 least, u32 most) { ON_MAIN; NEED(least); return p->active = rate > 8000; }
static void deactivate(Probe *p) { ON_MAIN; NEED(p->active && !p->started); p->active = false; }
static bool start(Probe *p) { ON_AUDIO; NEED(p->active && !p->started); return p->started = true; }
static void stop(Probe *p) { ON_AUDIO; NEED(p->started); p->started = false; }
static void on_main(Probe *p) { ON_MAIN; called_back++; }
static void set(Probe *p, Value *v) { NEED(v->h.size == sizeof *v && v->key == -1); *(v->id == GAIN ? &p->gain : &p->delay) = v->value; }

static int32_t process(Probe *p, Process *call) {
    ON_AUDIO; NEED(p->started && call->ins == 1 && call->outs == 2 && !p->threads->is_main(p->host));
    for (u32 frame = 0, next = 0; frame < call->frames; frame++) {
        float click = 0;
        for (Header *h; next < call->events->size(call->events) && (h = call->events->get(call->events, next))->time == frame; next++) {
            if (h->type == 5 && ((Value *)h)->id == DELAY) p->host->restart(p->host);  // A latency waits for that.
            else if (h->type == 5) set(p, (Value *)h);
            if (h->type == 10) click += ((Midi *)h)->data[2];
            if (h->type > 1) continue;
            Note note = *(Note *)h;
            click += h->type ? -1 : note.velocity;
            p->notes += !h->type, note.key += 12;
            call->sent->push(call->sent, &note);
            p->host->call_back(p->host);
        }
        p->line[++p->at & 63] = call->in->data[0][frame];
        call->out[0].data[0][frame] = p->gain * p->line[(p->at - (int)p->delay) & 63] + click + p->notes / 1000.0;
        call->out[1].data[1][frame] = 9;
    }
    return p->gain < 4;  // The highest gain is an error.
}

static u32 count_parameters(Probe *p) { return 2; }
static bool parameter(Probe *p, u32 index, Parameter *info) {
    *info = index ? (Parameter){DELAY, 1, 0, "Delay", "", 0, 63, 0} : (Parameter){GAIN, 0, 0, "Output Gain", "", 0, 4, 1};
    return true;
}
static void flush(Probe *p, In *in, Out *out) { ON_MAIN; NEED(!p->active); for (u32 i = 0; i < in->size(in); i++) set(p, (Value *)in->get(in, i)); }
static u32 count_audio(Probe *p, bool is_input) { return is_input ? 1 : 2; }
static bool audio_port(Probe *p, u32 index, bool is_input, AudioPort *info) { *info = (AudioPort){index, "", !index, 1 + index}; return true; }
static u32 count_notes(Probe *p, bool is_input) { return 1; }
static bool note_port(Probe *p, u32 index, bool is_input, u32 *info) { info[1] = 3, info[2] = 1; return true; }
static u32 latency(Probe *p) { ON_MAIN; NEED(p->active); return p->delay; }
static bool save(Probe *p, Stream *s) { ON_MAIN; return s->move(s, &p->notes, 4) == 4; }
static bool load(Probe *p, Stream *s) { ON_MAIN; char more; return s->move(s, &p->notes, 4) == 4 && s->move(s, &more, 1) == 0; }

static void *extension(Probe *p, char *name) {
    static void *tables[][7] = {
        {"clap.params", count_parameters, parameter, 0, 0, 0, flush}, {"clap.audio-ports", count_audio, audio_port},
        {"clap.note-ports", count_notes, note_port}, {"clap.latency", latency}, {"clap.state", save, load}};
    for (int i = 0; i < 5; i++) if (!strcmp(name, tables[i][0])) return tables[i] + 1;
    return 0;
}

static u32 count(void *factory) { return 1; }
static void *describe(void *factory, u32 index) { return &descriptor; }
static Probe *create(void *factory, Host *host, char *id) {
    Probe *p = malloc(sizeof *p);
    *p = (Probe){{&descriptor, p, init, destroy, activate, deactivate, start, stop, 0, process, extension, on_main}, host};
    living++;
    return p;
}
static bool enter(char *path) { static int calls; NEED(!calls++); return true; }
static void *factory(char *id) { static void *table[] = {count, describe, create}; return table; }
struct { u32 version[3]; void *functions[3]; } clap_entry = {{1, 2, 0}, {enter, 0, factory}};
