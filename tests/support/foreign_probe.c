/* Plugins that do what no packaged one can be made to: crash, hang, print, count their instances, tell their threads. */
#include <ladspa.h>
#include <lv2/core/lv2.h>
#include <lv2/core/lv2_util.h>
#include <lv2/state/state.h>
#include <lv2/urid/urid.h>
#include <lv2/worker/worker.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int instances, worked_aside;

typedef struct {
    float *ports[3], last, scale, asked, offset;
    LV2_URID_Map *map;
    LV2_Worker_Schedule *worker;
    pthread_t runner;
} Probe;

static void *make(void) {
    printf("made\n");
    instances++;
    return calloc(1, sizeof(Probe));
}
static void cleanup(void *probe) { instances--, free(probe); }

/* LADSPA: a delay of one frame, which it reports. */
static void *instantiate(const LADSPA_Descriptor *descriptor, unsigned long rate) { return make(); }
static void connect(void *probe, unsigned long port, float *data) { ((float **)probe)[port] = data; }
static void run(void *handle, unsigned long frames) {
    Probe *probe = handle;
    write(1, "running\n", 8);
    for (unsigned long i = 0; i < frames; i++) probe->ports[1][i] = probe->last, probe->last = probe->ports[0][i];
    *probe->ports[2] = 1;
}
/* LADSPA: a delay of `Delay` frames, which it reports after `Quiet` frames. If `Honest`, it has no delay
   until then. After `Life` frames, it crashes: by abort if it has a delay, and else by a bad address. */
typedef struct { float *ports[7], line[64]; unsigned long at; } Wayward;
static void *make_wayward(const LADSPA_Descriptor *descriptor, unsigned long rate) { return calloc(1, sizeof(Wayward)); }
static void run_wayward(void *handle, unsigned long frames) {
    Wayward *w = handle;
    for (unsigned long i = 0; i < frames; i++) {
        w->line[++w->at & 63] = w->ports[0][i];
        w->ports[1][i] = w->line[(w->at - (*w->ports[6] && w->at <= *w->ports[4] ? 0 : (int)*w->ports[3])) & 63];
    }
    *w->ports[2] = w->at > *w->ports[4] ? *w->ports[3] : 0;
    if (*w->ports[5] && w->at > *w->ports[5]) *w->ports[3] ? abort() : (void)(*(volatile int *)0 = 0);
}
const LADSPA_Descriptor *ladspa_descriptor(unsigned long index) {
    static const int kinds[] = {9, 10, 6, 5, 5, 5, 5};
    static const char *const names[] = {"In", "Out", "latency", "Delay", "Quiet", "Life", "Honest"};
    static const LADSPA_PortRangeHint hints[7];
    static const LADSPA_Descriptor descriptor = {
        1, "probe", 0, "Probe", "", "", 3, kinds, names, hints, 0, instantiate, connect, 0, run, 0, 0, 0, cleanup};
    static const LADSPA_Descriptor wayward = {
        2, "wayward", 0, "Wayward", "", "", 7, kinds, names, hints, 0, make_wayward, connect, 0, run_wayward, 0, 0, 0, free};
    FAULT;
    return index > 1 ? 0 : index ? &wayward : &descriptor;
}

/* LV2: scales by its state, and adds its control's value once that has been through the worker. */
static void *instantiate2(const LV2_Descriptor *d, double rate, const char *bundle, const LV2_Feature *const *features) {
    Probe *probe = make();
    for (; *features; features++) {
        if (!strcmp((*features)->URI, LV2_URID__map)) probe->map = (*features)->data;
        if (!strcmp((*features)->URI, LV2_WORKER__schedule)) probe->worker = (*features)->data;
    }
    return probe;
}
static void connect2(void *probe, uint32_t port, void *data) { connect(probe, port, data); }
static void run2(void *handle, uint32_t frames) {
    Probe *probe = handle;
    probe->runner = pthread_self();
    if (*probe->ports[2] != probe->asked) {
        probe->asked = *probe->ports[2];
        probe->worker->schedule_work(probe->worker->handle, sizeof(float), &probe->asked);
    }
    for (uint32_t i = 0; i < frames; i++) probe->ports[1][i] = probe->scale * probe->ports[0][i] + probe->offset;
}
static LV2_Worker_Status work(void *probe, LV2_Worker_Respond_Function respond, void *to, uint32_t size, const void *data) {
    worked_aside = !pthread_equal(((Probe *)probe)->runner, pthread_self());
    return respond(to, size, data);
}
static LV2_Worker_Status take(void *probe, uint32_t size, const void *data) {
    ((Probe *)probe)->offset = *(const float *)data;
    return 0;
}
#define URID(uri) probe->map->map(probe->map->handle, uri)
static LV2_State_Status save(void *handle, LV2_State_Store_Function store, void *to, uint32_t f, const LV2_Feature *const *x) {
    Probe *probe = handle;
    return store(to, URID("urn:probe:scale"), &probe->scale, 4, URID("http://lv2plug.in/ns/ext/atom#Float"), 3);
}
static LV2_State_Status restore(void *handle, LV2_State_Retrieve_Function get, void *from, uint32_t f, const LV2_Feature *const *x) {
    Probe *probe = handle;
    size_t size;
    uint32_t type;
    probe->scale = *(const float *)get(from, URID("urn:probe:scale"), &size, &type, &f);
    return 0;
}
static const void *extension(const char *uri) {
    static const LV2_Worker_Interface worker = {work, take, 0};
    static const LV2_State_Interface state = {save, restore};
    return !strcmp(uri, LV2_WORKER__interface) ? (const void *)&worker : !strcmp(uri, LV2_STATE__interface) ? &state : 0;
}

/* LV2: plays its CV input, and starts only if it is given each feature that it requires. */
static void *instantiate3(const LV2_Descriptor *d, double rate, const char *bundle, const LV2_Feature *const *features) {
    LV2_State_Map_Path *map = lv2_features_data(features, LV2_STATE__mapPath);
    LV2_State_Free_Path *release = lv2_features_data(features, LV2_STATE__freePath);
    int flags = 0;
    for (; *features; features++)
        flags += !strcmp((*features)->URI, LV2_CORE__hardRTCapable) || !strcmp((*features)->URI, LV2_STATE__threadSafeRestore);
    if (!map || !release || flags != 2) return 0;
    char *abstract = map->abstract_path(map->handle, bundle), *absolute = map->absolute_path(map->handle, abstract);
    int is_same = !strcmp(absolute, bundle);
    release->free_path(release->handle, abstract), free(absolute);
    return is_same ? make() : 0;
}
static void run3(void *handle, uint32_t frames) { memcpy(((Probe *)handle)->ports[1], ((Probe *)handle)->ports[0], 4 * frames); }

static const LV2_Descriptor *get_plugin(void *library, uint32_t index) {
    static const LV2_Descriptor descriptors[] = {
        {"urn:probe", instantiate2, connect2, 0, run2, 0, cleanup, extension}, {"urn:voltage", instantiate3, connect2, 0, run3, 0, cleanup}};
    return index < 2 ? descriptors + index : 0;
}
#ifdef AS_LIBRARY
const LV2_Lib_Descriptor *lv2_lib_descriptor(const char *bundle, const LV2_Feature *const *features) {
    static const LV2_Lib_Descriptor library = {0, sizeof library, free, get_plugin};
    return bundle[strlen(bundle) - 1] == '/' && lv2_features_data(features, LV2_URID__map) ? &library : 0;
}
#else
const LV2_Descriptor *lv2_descriptor(uint32_t index) { return get_plugin(0, index); }
#endif
